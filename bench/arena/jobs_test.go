package arena

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The calls that jobs are made of. Each function gives a lane's ith.

func job(requests, workers int) []lane {
	return []lane{{requests: requests, workers: workers, call: get("/items/%d")}}
}

// batches are n jobs that begin one interval apart, the first after one.
func batches(n, requests int, interval time.Duration) (lanes []lane) {
	for i := range n {
		lanes = append(lanes, lane{requests: requests, workers: 16, after: time.Duration(i+1) * interval, call: get("/items/%d")})
	}
	return lanes
}

func get(format string) func(int) call { return getAs("", format) }

func getAs(token, format string) func(int) call {
	return func(i int) call { return call{path: fmt.Sprintf(format, i), token: token} }
}

// under asks for a route that has a counter of its own.
func under(method, format string) func(int) call {
	counter := method + format
	return func(i int) call { return call{method: method, path: fmt.Sprintf(format, i), counter: counter} }
}

// ids asks for n ids in turn, from first, that each have a counter.
func ids(method, format string, first, n int) func(int) call {
	return func(i int) call {
		path := fmt.Sprintf(format, first+i%n)
		return call{method: method, path: path, counter: path}
	}
}

func channels(first, n int) func(int) call {
	return ids(http.MethodPost, "/channels/%d/messages", 810000000000000000+first, n)
}

// lettered asks for paths whose ids look like words.
func lettered(i int) call {
	word := strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, strconv.Itoa(i))
	return call{path: "/" + []string{"users", "teams", "files"}[i%3] + "/" + word}
}

var filler = strings.Repeat("x", 16<<10)

// prompt posts bodies whose sizes are spread between lo and hi bytes.
func prompt(lo, hi int) func(int) call {
	return func(i int) call {
		return call{method: http.MethodPost, path: "/v1/chat/completions", body: filler[:lo+i*7919%(hi-lo)]}
	}
}

func query(i int) call {
	return call{method: http.MethodPost, path: "/graphql", body: `{"query":"{ viewer { name` + strings.Repeat(" ", i*7919%9) + ` } }"}`}
}

// minted signs each request with a new JWT from one issuer.
func minted(issuer string) func(int) call {
	part := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
	return func(i int) call {
		now := time.Now().Unix()
		claims := fmt.Sprintf(`{"iss":%q,"aud":"api.test","iat":%d,"exp":%d,"jti":"%d"}`, issuer, now, now+120, i)
		token := part(`{"alg":"ES256","kid":"k1"}`) + "." + part(claims) + "." + part(fmt.Sprintf("%064x", i))
		return call{path: fmt.Sprintf("/items/%d", i), token: token, account: issuer}
	}
}

func doomed(calls func(int) call) func(int) call {
	return func(i int) call {
		c := calls(i)
		c.doomed = true
		return c
	}
}

func inTurn(kinds []func(int) call) func(int) call {
	return func(i int) call { return kinds[i%len(kinds)](i) }
}

// mixed makes one call in every so many a rare one.
func mixed(usual func(int) call, every int, rare func(int) call) func(int) call {
	return func(i int) call {
		if i%every == 0 {
			return rare(i)
		}
		return usual(i)
	}
}
