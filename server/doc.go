// Package server limits the rate of requests to a service.
//
// The common case is one expression, which allows each client address 100
// requests a minute:
//
//	http.ListenAndServe(":8080", server.Wrap(mux, server.PerMinute(100)))
//
// For more, give [New] a [Config] with a list of [Rule] values. Each request
// then goes through these steps:
//
//	rules that match -> a key and cost for each -> Store.Take(all of them) -> headers -> pass | delay | 429
//
// [Limiter.Wrap] is the middleware, and [Limiter.Allow] asks the same counters
// about a key without HTTP. A [Counter] charges, refunds and resets after the fact.
// Counters live in memory unless [Config.Store] says otherwise; package redisstore
// shares them between processes.
package server
