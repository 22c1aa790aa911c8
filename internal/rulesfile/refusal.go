package rulesfile

import (
	"encoding/json"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/pacer/server"
)

// readRefusal returns a [server.Config.RefusalBody]. What it fills in is a number
// and a fixed word, which need no escaping in any type of content.
func readRefusal(whole node) func(*http.Request, server.Decision) (string, []byte) {
	contentType, template := "application/json", ""
	fields := whole.fields(readers{
		"body": func(n node) { template = n.textWithin(maxPart) },
		"content_type": func(n node) {
			contentType = n.text()
			if kind, _, err := mime.ParseMediaType(contentType); err != nil || !strings.Contains(kind, "/") {
				n.failf("content_type must be one such as text/plain, not %q", contentType)
			}
		},
	})
	body := func(_ *http.Request, d server.Decision) (string, []byte) {
		seconds := strconv.FormatInt(int64((d.RetryAfter+time.Second-1)/time.Second), 10)
		return contentType, []byte(strings.NewReplacer("{retry_after}", seconds, "{outcome}", d.Outcome.String()).Replace(template))
	}
	if written, given := fields["body"]; !given {
		whole.failNamef("refusal needs a body")
	} else if _, sample := body(nil, server.Decision{}); contentType == "application/json" && !json.Valid(sample) {
		written.failf("the body is not JSON: mend it, or give another content_type")
	}
	return body
}
