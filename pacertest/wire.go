package pacertest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"
)

// maxBody bounds a body that is read whole to price it.
const maxBody = 32 << 20

// An object is a JSON object in an answer.
type object map[string]any

// readBody returns r's body and leaves a copy in its place, or answers that it is too large.
func readBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if len(body) > maxBody {
		http.Error(w, "The body is over 32 MiB.", http.StatusRequestEntityTooLarge)
		return nil, false
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, true
}

// work takes d, and gives up the request if its connection ends first.
func work(r *http.Request, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-r.Context().Done():
		panic(http.ErrAbortHandler)
	}
}

// answerWith returns a handler that answers 200 with a JSON text.
func answerWith(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// An answer in mid-upload closes the connection, which many clients report as a failure.
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, text+"\n") // a client that has left needs no answer
	}
}

var answerOK = answerWith("{}")

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that has left needs no answer
}

func setRetryAfter(h http.Header, wait time.Duration) {
	h.Set("Retry-After", strconv.Itoa(int(roundUp(wait, time.Second).Seconds())))
}

// roundUp returns d as a whole number of units.
func roundUp(d, unit time.Duration) time.Duration { return (d + unit - 1).Truncate(unit) }
