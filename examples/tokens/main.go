// Tokens bills an API by the tokens in its answers, which are known only at the
// end. Each account's limit comes from a database, and a new rule is tried out.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"example.com/pacer/server"
)

// accounts and plans stand in for your database. A plan can change at any time.
var (
	accounts = map[string]server.Caller{"trial-key": {ID: "trial"}, "team-key": {ID: "team"}, "staff-key": {ID: "staff"}}
	plans    = map[string]server.Limit{"team": server.PerHour(30_000), "staff": server.Unlimited}
)

func main() {
	var wouldRefuse int
	limiter, err := server.New(server.Config{
		Identify: func(r *http.Request) server.Caller { return accounts[r.Header.Get("X-Api-Key")] },
		Rules: []server.Rule{
			{
				Name:      "tokens",
				Limit:     server.PerHour(10_000), // for an account with no plan
				LimitFunc: func(_ context.Context, c server.Caller) server.Limit { return plans[c.ID] },
			},
			{Name: "requests", Limit: server.PerHour(15), DryRun: true},
		},
		// The requests below come one at a time. A service would count in a metric.
		Observer: server.Observer{WouldRefuse: func(context.Context, server.Decision) { wouldRefuse++ }},
	})
	if err != nil {
		log.Fatal(err)
	}
	api := limiter.Wrap(complete(limiter)) // a real service passes this to http.ListenAndServe

	for _, key := range []string{"trial-key", "team-key", "staff-key"} {
		fmt.Printf("%-9s %2d of 20 answered\n", key, answered(api, key, 20))
	}
	plans["trial"] = server.PerHour(20_000)
	fmt.Printf("upgraded  %2d of 20 answered\n", answered(api, "trial-key", 20))
	fmt.Println("the rule on trial would have refused", wouldRefuse)
}

// complete charges what each answer took. The answer that passes the limit leaves
// a debt, and the account is refused until that is paid off.
func complete(limiter *server.Limiter) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		counter := limiter.RequestCounter("tokens", r)
		tokens := generate(w)
		if err := counter.Charge(r.Context(), tokens-1); err != nil { // admission took one
			log.Print(err)
		}
	}
}

// generate stands in for a model.
func generate(w http.ResponseWriter) (tokens int) {
	_, _ = fmt.Fprintln(w, "Once upon a time...")
	return 4500
}

// answered sends n requests with key, and returns how many got through.
func answered(api http.Handler, key string, n int) (count int) {
	for range n {
		req, resp := httptest.NewRequest(http.MethodPost, "/complete", nil), httptest.NewRecorder()
		req.Header.Set("X-Api-Key", key)
		api.ServeHTTP(resp, req)
		if resp.Code == http.StatusOK {
			count++
		}
	}
	return count
}
