// Package limiters measures pacer's server beside other Go rate limiters.
//
//	PACER_TEST_REDIS=1 go test ./limiters -run '^$' -bench 'Decision|Middleware|Feature|Redis' -count 5
//	go test ./limiters -run '^$' -bench InTurn -benchtime 21x
//	go test ./limiters -run '^$' -bench Newcomers -benchtime 3000000x
//
// Compare figures only within one run. The Redis benchmark starts its own
// redis-server, and is skipped without PACER_TEST_REDIS=1.
package limiters
