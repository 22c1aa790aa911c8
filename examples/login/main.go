// Login guards a login form: a user name may fail three times in 15 minutes,
// wherever the guesses come from, and support can clear it.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"example.com/pacer/server"
)

// passwords stands in for your database, and for its password hashes.
var passwords = map[string]string{"alice": "correct horse"}

// userName reads the name as the database does, or each spelling would get guesses of its own.
func userName(r *http.Request) string {
	return strings.ToLower(strings.TrimSpace(r.PostFormValue("user")))
}

func main() {
	limiter, err := server.New(server.Config{Rules: []server.Rule{
		{
			Name: "user", Match: []string{"POST /login"}, KeyFunc: userName,
			Limit: server.Limit{Count: 3, Period: 15 * time.Minute}, Algorithm: server.SlidingLog,
		},
		// A name is only a claim. This rule stops one address from trying many.
		{Name: "address", Match: []string{"POST /login"}, Key: server.ByAddress, Limit: server.PerHour(100)},
	}})
	if err != nil {
		log.Fatal(err)
	}
	// userName reads the form before any rule can refuse it, so its size is bounded first.
	site := http.MaxBytesHandler(limiter.Wrap(login(limiter)), 16<<10) // a real service passes this to http.ListenAndServe

	fmt.Println("right password: ", try(site, 5, "alice", "correct horse"))
	fmt.Println("wrong password: ", try(site, 5, "Alice", "guess"))

	ctx, alice := context.Background(), limiter.Counter("user", server.Caller{ID: "alice"})
	d, err := alice.Peek(ctx, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("support sees:   ", d.Outcome, "for", d.RetryAfter.Round(time.Minute))
	if err := alice.Reset(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println("after the reset:", try(site, 1, "alice", "correct horse"))
}

// login refunds the attempts that succeed, so that only failures count. To charge
// the failures instead would let any number of guesses in at the same moment.
func login(limiter *server.Limiter) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if password, ok := passwords[userName(r)]; !ok || password != r.PostFormValue("password") {
			http.Error(w, "Wrong name or password.", http.StatusUnauthorized)
			return
		}
		if err := limiter.RequestCounter("user", r).Refund(r.Context(), 1); err != nil {
			log.Print(err)
		}
	}
}

// try logs in n times, each from another address, and returns the statuses.
func try(site http.Handler, n int, user, password string) (statuses []int) {
	form := url.Values{"user": {user}, "password": {password}}.Encode()
	for i := range n {
		req, resp := httptest.NewRequest(http.MethodPost, "/login", strings.NewReader(form)), httptest.NewRecorder()
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		req.RemoteAddr = fmt.Sprintf("192.0.2.%d:1234", i)
		site.ServeHTTP(resp, req)
		statuses = append(statuses, resp.Code)
	}
	return statuses
}
