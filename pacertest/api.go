package pacertest

import (
	"cmp"
	"errors"
	"net/http"
	"net/http/httptest"

	"example.com/pacer/server"
)

// An API is the kind of service that a [Server] poses as: what it limits, and
// how it tells of that. Each server counts afresh, so one API can serve many tests.
//
// An API accepts any credential in Authorization or X-Api-Key and gives each
// its own quota. Requests without one share a quota.
type API struct {
	wrap   func(next http.Handler) (http.Handler, error)
	answer http.HandlerFunc // the default handler, if it is not answerOK
}

// Handler returns the API with its default answers, for a server of your own.
// Each handler counts afresh, and keeps no record of its requests.
func (api API) Handler() (http.Handler, error) { return api.around(api.defaultHandler()) }

func (api API) around(next http.Handler) (http.Handler, error) {
	if api.wrap == nil {
		return nil, errors.New("the API is empty: make one with a function such as Limited or GitHub")
	}
	limited, err := api.wrap(next)
	if err != nil {
		return nil, err
	}
	return limited, nil
}

func (api API) defaultHandler() http.Handler {
	if api.answer == nil {
		return answerOK
	}
	return api.answer
}

// Limited enforces rules with package server's own middleware: X-RateLimit-*
// and the IETF fields on every answer, and 429 with Retry-After for a refusal.
func Limited(rules ...server.Rule) API {
	return API{wrap: func(next http.Handler) (http.Handler, error) {
		limiter, err := server.New(server.Config{Rules: rules, Identify: anyCredential})
		if err != nil {
			return nil, err
		}
		return limiter.Wrap(next), nil
	}}
}

// IETF enforces rules, and tells of them only in the IETF draft's RateLimit and
// RateLimit-Policy fields and in Retry-After.
func IETF(rules ...server.Rule) API {
	return Limited(rules...).sendingOnly("RateLimit", "RateLimit-Policy", "Retry-After")
}

// Silent enforces rules and tells nothing of them. A refusal is a bare 429.
func Silent(rules ...server.Rule) API { return Limited(rules...).sendingOnly() }

// sendingOnly keeps api's decisions and the named headers, and drops all else that it says.
func (api API) sendingOnly(headers ...string) API {
	return API{wrap: func(next http.Handler) (http.Handler, error) {
		decide, err := api.wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			said := httptest.NewRecorder()
			decide.ServeHTTP(said, r)
			for _, name := range headers {
				if value := said.Header().Get(name); value != "" {
					w.Header().Set(name, value)
				}
			}
			if said.Code != http.StatusOK {
				http.Error(w, http.StatusText(said.Code), said.Code)
				return
			}
			next.ServeHTTP(w, r)
		}), err
	}}
}

func anyCredential(r *http.Request) server.Caller {
	return server.Caller{ID: cmp.Or(r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"))}
}
