package pacertest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"

	"example.com/pacer/server"
)

// GraphQL poses as a GraphQL API with a token bucket of points, as Shopify has.
// A query costs one point, and one for each item that its first: and last:
// arguments ask for. The bucket is published only in the body, under
// extensions.cost, which is added to the handler's answer. A refusal is a 200
// with no data and the error code THROTTLED, or MAX_COST_EXCEEDED if the query
// can never fit. The default answer is {"data":{}}.
func GraphQL(points server.Limit) API {
	return API{answer: answerWith(`{"data":{}}`), wrap: func(next http.Handler) (http.Handler, error) {
		g := graphQL{next: next, meter: newMeter(), rule: server.Rule{Name: "points", Limit: points}}
		return g, check(g.rule)
	}}
}

type graphQL struct {
	next  http.Handler
	meter meter
	rule  server.Rule
}

func (g graphQL) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	var q query
	if json.Unmarshal(body, &q) != nil || q.Query == "" {
		writeJSON(w, http.StatusBadRequest, graphQLError("BAD_REQUEST", `The body must be a JSON object with a "query".`))
		return
	}
	rule := g.rule
	rule.Cost = q.cost()
	verdict, size := g.meter.take(r, "", rule)[0], capacity(rule.Limit)
	cost := object{"requestedQueryCost": rule.Cost, "actualQueryCost": nil, "throttleStatus": object{
		"maximumAvailable": size, "currentlyAvailable": verdict.Remaining, "restoreRate": float64(rule.Limit.Count) / rule.Limit.Period.Seconds(),
	}}

	refusal := graphQLError("THROTTLED", "Throttled")
	switch verdict.Outcome {
	case server.Admitted:
		cost["actualQueryCost"] = rule.Cost
		g.admit(w, r, cost)
		return
	case server.TooCostly:
		refusal = graphQLError("MAX_COST_EXCEEDED", fmt.Sprintf("The query costs %d, and the most for one is %d.", rule.Cost, size))
	}
	refusal["extensions"] = object{"cost": cost}
	writeJSON(w, http.StatusOK, refusal)
}

// admit passes on the handler's answer, with the cost added if it is a JSON object.
func (g graphQL) admit(w http.ResponseWriter, r *http.Request, cost object) {
	said := httptest.NewRecorder()
	g.next.ServeHTTP(said, r)
	maps.Copy(w.Header(), said.Header())

	var fields, extensions map[string]json.RawMessage
	if json.Unmarshal(said.Body.Bytes(), &fields) != nil || fields == nil {
		w.WriteHeader(said.Code)
		_, _ = said.Body.WriteTo(w) // a client that has left needs no answer
		return
	}
	_ = json.Unmarshal(fields["extensions"], &extensions) // the handler need have none
	w.Header().Del("Content-Length")
	writeJSON(w, said.Code, with(fields, "extensions", with(extensions, "cost", cost)))
}

// with returns fields, and one more.
func with(fields map[string]json.RawMessage, name string, value object) object {
	all := object{}
	for name, value := range fields {
		all[name] = value
	}
	all[name] = value
	return all
}

func graphQLError(code, message string) object {
	return object{"errors": []object{{"message": message, "extensions": object{"code": code}}}}
}

type query struct {
	Query     string
	Variables map[string]json.RawMessage
}

// pageSize matches an argument that asks for a number of items, given there or in a variable.
var pageSize = regexp.MustCompile(`(?:^|[^$\w])(?:first|last)\s*:\s*(?:(\d+)|\$(\w+))`)

func (q query) cost() int {
	cost := 1
	for _, match := range pageSize.FindAllStringSubmatch(q.Query, -1) {
		items, _ := strconv.ParseUint(match[1]+string(q.Variables[match[2]]), 10, 24) // 0 if it is no number, and the most if it is more
		cost += int(items)
	}
	return cost
}
