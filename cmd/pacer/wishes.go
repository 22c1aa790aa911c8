package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/pacer"
)

// wishes are the headers in which a request says what a Go program would say in its context.
var wishes = map[string]func(ctx context.Context, value string) (context.Context, error){
	"Pacer-Priority": withPriority,
	"Pacer-Max-Wait": withMaxWait,
	"Pacer-Cost":     withCosts,
}

// takeWishes moves them from header into a context. One that is mistyped is an
// error, since the request would otherwise be sent in a way that nobody asked for.
func takeWishes(ctx context.Context, header http.Header) (context.Context, error) {
	for name, values := range header {
		plainName := strings.TrimPrefix(name, "X-")
		if !strings.HasPrefix(plainName, "Pacer-") {
			continue
		}
		grant, known := wishes[plainName]
		if !known {
			return nil, &requestError{http.StatusBadRequest, name + " is not known: use Pacer-Priority, Pacer-Max-Wait or Pacer-Cost."}
		}
		var err error
		if ctx, err = grant(ctx, strings.Join(values, ",")); err != nil {
			return nil, &requestError{http.StatusBadRequest, fmt.Sprintf("%s: %v, not %q.", name, err, strings.Join(values, ","))}
		}
		delete(header, name)
	}
	return ctx, nil
}

func withPriority(ctx context.Context, value string) (context.Context, error) {
	priority, err := strconv.Atoi(value)
	if err != nil {
		return nil, errors.New("want a whole number, such as 10 or -1")
	}
	return pacer.Priority(ctx, priority), nil
}

func withMaxWait(ctx context.Context, value string) (context.Context, error) {
	if _, err := strconv.ParseFloat(value, 64); err == nil {
		value += "s" // as in Retry-After
	}
	wait, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(value, " ", "")))
	if err != nil || wait < 0 {
		return nil, errors.New("want seconds or a duration, such as 30, 500ms or 2m")
	}
	return pacer.MaxWait(ctx, wait), nil
}

func withCosts(ctx context.Context, value string) (context.Context, error) {
	for item := range strings.SplitSeq(value, ",") {
		unit, amount, named := strings.Cut(item, "=")
		if !named {
			unit, amount = "", item
		}
		cost, err := strconv.ParseInt(strings.TrimSpace(amount), 10, 64)
		if err != nil || cost < 0 {
			return nil, errors.New("want whole numbers of at least 0, such as 5 or tokens=1200, requests=2")
		}
		ctx = pacer.Cost(ctx, cmp.Or(strings.TrimSpace(unit), "requests"), cost)
	}
	return ctx, nil
}
