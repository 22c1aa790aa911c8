package request

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWeights(t *testing.T) {
	meters := []Meter{
		NewMeter("acme-requests", "requests"), NewMeter("acme-tokens", "tokens"),
		NewMeter("acme-input-tokens", "tokens"), NewMeter("Acme-Output-Tokens", "tokens"), NewMeter("", "content-bytes"),
	}
	for name, c := range map[string]struct {
		cost Cost
		want []float64
	}{
		"empty":                  {Cost{}, []float64{1, 1, 1, usualOutput, 1}},
		"long prompt":            {Cost{Bytes: 8000, Input: 2000, Output: 50}, []float64{1, 2000, 2000, 50, 8000}},
		"long answer":            {Cost{Bytes: 40, Input: 10, Output: 900}, []float64{1, 900, 10, 900, 40}},
		"tokens":                 {Cost{Output: 50, Stated: []Stated{{"Tokens", 12400}}}, []float64{1, 12400, 12400, 50, 1}},
		"each side":              {Cost{Stated: []Stated{{"input_tokens", 70}, {"Output-Tokens", 30}}}, []float64{1, 70, 70, 30, 1}},
		"the closest name wins":  {Cost{Stated: []Stated{{"acme-input-tokens", 1}, {"input-tokens", 2}, {"tokens", 3}}}, []float64{1, 3, 1, usualOutput, 1}},
		"and then the last":      {Cost{Stated: []Stated{{"requests", 4}, {"requests", 0}}}, []float64{0, 1, 1, usualOutput, 1}},
		"another prefix is none": {Cost{Stated: []Stated{{"other-input-tokens", 9}}}, []float64{1, 1, 1, usualOutput, 1}},
	} {
		var got []float64
		for _, m := range meters {
			got = append(got, c.cost.Weight(&m, 0))
		}
		assert.Equal(t, c.want, got, name)
	}
	assert.Equal(t, 5.0, new(Cost).Weight(&meters[0], 5), "what the server says that the route costs")
}
