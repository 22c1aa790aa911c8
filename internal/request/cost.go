package request

import "strings"

// A Cost is what is known, before a request is sent, of what it takes from quotas.
type Cost struct {
	Bytes  float64  // in its body
	Input  float64  // tokens, by the length of its text and the number of its media
	Output float64  // tokens that it allows for its answer, or 0 if it sets no bound
	Stated []Stated // by its caller, in order

	// MayBeFree is true of a kind that some quotas do not count: a HEAD, or a request that may get a 304.
	MayBeFree bool
}

const (
	// bytesPerToken is the usual rule of thumb. A quota's price corrects it.
	bytesPerToken = 4

	// mediaTokens stands for an image, a sound or a document. Providers charge
	// from a few hundred to a few thousand, whatever its size in bytes.
	mediaTokens = 1000

	// usualOutput stands for an answer whose request sets no bound.
	usualOutput = 500

	// maxAnswers is the most that providers give to one request. A larger "n" means something else.
	maxAnswers = 128
)

func (c content) cost(length int64) Cost {
	if length < 0 {
		length = streamBytes
	}
	cost := Cost{Bytes: float64(length), Output: float64(c.maxTokens)}
	cost.Input = float64(max(length-c.mediaBytes, 0))/bytesPerToken + float64(c.media)*mediaTokens
	if 1 < c.answers && c.answers <= maxAnswers {
		cost.Output *= float64(c.answers)
	}
	return cost
}

// A Measure is what a quota counts.
type Measure uint8

// The measures.
const (
	Requests Measure = iota // or anything else that the body does not show
	Bytes
	Tokens // of input and output together
	InputTokens
	OutputTokens
)

// A Meter is a quota as costs see it.
type Meter struct {
	name, unit string
	Measure    Measure
}

// NewMeter returns the meter of a quota with the given name and unit.
func NewMeter(name, unit string) Meter {
	m := Meter{name: name, unit: unit}
	switch {
	case unit == "requests": // the usual two need no search
	case unit == "tokens" && name == unit:
		m.Measure = Tokens
	case unit == "content-bytes":
		m.Measure = Bytes
	case strings.Contains(unit, "token"):
		m.Measure = max(tokensIn(strings.ToLower(name)), tokensIn(unit))
	}
	return m
}

// tokensIn tells which tokens a name in lower case is about.
func tokensIn(name string) Measure {
	switch {
	case strings.Contains(name, "output"), strings.Contains(name, "generated"), strings.Contains(name, "completion-token"):
		return OutputTokens
	case strings.Contains(name, "input"), strings.Contains(name, "prompt"):
		return InputTokens
	}
	return Tokens
}

// Stated is what a caller says that a request takes from the quotas that Name matches.
type Stated struct {
	Name string
	N    int64
}

// side returns InputTokens or OutputTokens if that is all that s names, and else Requests.
func (s Stated) side() Measure {
	is := func(letters string) bool {
		return len(s.Name) <= len(letters)+len("-") && endsInLetters(s.Name, letters)
	}
	switch {
	case is("inputtokens"):
		return InputTokens
	case is("outputtokens"):
		return OutputTokens
	}
	return Requests
}

// A match is how closely a stated cost names a quota.
type match uint8

const (
	noMatch match = iota
	byUnit
	bySide
	byName
)

func (s Stated) match(m *Meter) match {
	switch {
	case strings.EqualFold(s.Name, m.name):
		return byName
	case m.Measure >= InputTokens && s.side() == m.Measure:
		return bySide
	case strings.EqualFold(s.Name, m.unit) && m.Measure != OutputTokens: // a caller knows its input, not the answer
		return byUnit
	}
	return noMatch
}

// Matches reports whether s applies to a quota.
func (s Stated) Matches(m *Meter) bool { return s.match(m) != noMatch }

// StatedFor returns the cost that the caller gave for a quota, if any: the closest match, and of those the last.
func (c *Cost) StatedFor(m *Meter) (n int64, found bool) {
	best := noMatch
	for _, s := range c.Stated {
		if match := s.match(m); match != noMatch && match >= best {
			n, best = s.N, match
		}
	}
	return n, best != noMatch
}

// Weight estimates what the request takes from a quota, before the quota's
// price is applied. routeCost is what the server last said of its route, or 0.
func (c *Cost) Weight(m *Meter, routeCost float64) float64 {
	if n, found := c.StatedFor(m); found {
		return float64(n)
	}
	switch m.Measure {
	case Bytes:
		return max(c.Bytes, 1)
	case Tokens: // providers charge the larger or the sum, which is within twice that
		return max(c.tokens(InputTokens, c.Input), c.tokens(OutputTokens, c.Output), 1)
	case InputTokens:
		return max(c.Input, 1)
	case OutputTokens:
		if c.Output == 0 {
			return usualOutput
		}
		return c.Output
	}
	return max(routeCost, 1)
}

// tokens returns what the caller stated for one side, which is better than an estimate.
func (c *Cost) tokens(side Measure, estimate float64) float64 {
	for _, s := range c.Stated {
		if s.side() == side {
			estimate = float64(s.N)
		}
	}
	return estimate
}
