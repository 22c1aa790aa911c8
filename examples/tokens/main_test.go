package main

func Example() {
	main()
	// Output:
	// trial-key  3 of 20 answered
	// team-key   7 of 20 answered
	// staff-key 20 of 20 answered
	// upgraded   2 of 20 answered
	// the rule on trial would have refused 5
}
