package main

func Example() {
	main()
	// Output:
	// right password:  [200 200 200 200 200]
	// wrong password:  [401 401 401 429 429]
	// support sees:    refused for 15m0s
	// after the reset: [200]
}
