package dialect

import "strings"

// readHeader splits a header into items and joins them to the sheet.
//
// The syntax is that of structured fields, read leniently: real servers send
// much that a strict parser has to reject.
func (s *tallySheet) readHeader(h limitHeader) {
	for _, line := range h.lines[:min(len(h.lines), maxHeaderItems)] {
		switch {
		case len(line) > maxHeaderLine:
		case h.role == roleLabel:
			s.rowLacking("", 1<<roleLabel).set(roleLabel, detachName(trimQuotes(strings.TrimSpace(line)), line))
		case h.role != rolePolicy && !h.millis && isBare(line, h.role): // nearly every line
			s.rowLacking("", 1<<h.role).set(h.role, line)
		case hasThousands(line):
			s.readLine(h.headerName, strings.ReplaceAll(line, ",", ""))
		default:
			s.readLine(h.headerName, line)
		}
	}
}

func (s *tallySheet) readLine(name *headerName, line string) {
	leadIsBare := false
	for i, rest := 0, line; rest != "" && i < maxHeaderItems; i++ {
		var text string
		var item tally
		if name.role.isTime() {
			text, rest = cutTime(rest)
			item.set(name.role, text)
		} else {
			text, rest = cutListItem(rest, ',')
			s.readItem(&item, name.role, text, line)
		}
		if name.millis {
			item.millis = 1 << name.role
		}
		if i == 0 {
			leadIsBare = item.stated == 1<<roleLimit
		}
		// In "100, 10;w=1, 100;w=60", policies follow the limit in force.
		if name.role == rolePolicy || leadIsBare && item.stated == 1<<roleLimit|1<<roleWindow {
			s.joinPolicy(&item)
		} else {
			s.join(&item)
		}
	}
}

// readItem reads one member of a list into item: a value, a name, or both,
// and parameters.
func (s *tallySheet) readItem(item *tally, role headerRole, text, line string) {
	if role == rolePolicy {
		role = roleLimit
	}
	hasParts := strings.IndexByte(text, ';') >= 0
	available := false
	for rest := text; rest != ""; {
		var part string
		part, rest = cutListItem(rest, ';')
		key, value, isParameter := strings.Cut(part, "=")
		switch {
		case part == "":
		case isParameter && part[0] != '"':
			key, value = strings.TrimSpace(key), trimQuotes(strings.TrimSpace(value))
			available = available || key == "a"
			s.readParameter(item, key, value, line)
		case !hasParts:
			item.setValue(role, trimQuotes(part))
		case isListValue(part):
			item.setValue(role, part)
		case item.stated == 0: // a word after the facts is a flag, not a name
			item.name = detachName(trimQuotes(part), line)
		}
	}
	// IETF draft 12 renamed r to a, and t to w. A server may send both pairs.
	if available && item.stated.has(roleWindow) {
		item.set(roleReset, item.facts[roleWindow])
		item.facts[roleWindow] = ""
		item.stated &^= 1 << roleWindow
	}
}

func (s *tallySheet) readParameter(item *tally, key, value, line string) {
	switch strings.ToLower(key) {
	case "q", "limit", "total":
		item.set(roleLimit, value)
	case "r", "a", "remaining":
		item.set(roleRemaining, value)
	case "t", "reset", "resets":
		item.set(roleReset, value)
	case "w", "window":
		item.set(roleWindow, value)
	case "c":
		item.set(roleCost, value)
	case "qu":
		item.set(roleUnit, detachName(value, line))
	default:
		// "api-usage=25/5000(comment)" is a quota of its own.
		value, _, _ = strings.Cut(value, "(")
		if _, _, ok := cutNumbers(value, "/"); ok {
			labelled := tally{name: detachName(key, line)}
			labelled.setValue(roleUsed, value)
			s.join(&labelled)
		}
	}
}

// setValue records a value that has no key: a number, "used/limit" or
// "count:window". A limit may also be a rate.
func (t *tally) setValue(role headerRole, text string) {
	if part, limit, ok := cutNumbers(text, "/"); ok {
		if role != roleRemaining {
			role = roleUsed
		}
		t.set(roleLimit, limit)
		text = part
	} else if count, window, ok := cutNumbers(text, ":"); ok {
		t.set(roleWindow, window)
		text = count
	} else if count, window, ok := cutRate(text); ok && role == roleLimit {
		t.set(roleWindow, window)
		text = count
	}
	t.set(role, text)
}

// cutRate splits text if it is "150/15m", "100 per minute", or only a window, "15m".
func cutRate(text string) (count, window string, ok bool) {
	if _, isNumber := parseDecimal(text); isNumber {
		return "", "", false
	}
	if count, window, ok = strings.Cut(text, "/"); !ok {
		if count, window, ok = strings.Cut(text, " per "); !ok {
			count, window = "", text
		}
	}
	window = strings.TrimSpace(window)
	_, ok = parseSpan(window, false)
	return strings.TrimSpace(count), window, ok
}

// isBare reports whether line needs no taking apart: it is a whole number, or a time such as "4m12.172s".
func isBare(line string, role headerRole) bool {
	for i := range len(line) {
		switch c := line[i]; {
		case '0' <= c && c <= '9':
		case i > 0 && role.isTime() && (c == '.' || 'a' <= c && c <= 'z'):
		default:
			return false
		}
	}
	return line != ""
}

func isDigits(s string) bool {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return s != ""
}

// hasThousands reports whether s is one number such as "1,200.00". Without the
// fraction it would be a list of two.
func hasThousands(s string) bool {
	whole, fraction, _ := strings.Cut(s, ".")
	thousands, units, _ := strings.Cut(whole, ",")
	return len(units) == 3 && isDigits(thousands) && isDigits(units) && isDigits(fraction)
}

// isListValue tells a value from a name: it has digits and punctuation only.
func isListValue(part string) bool {
	return strings.Trim(part, "0123456789.+-/: ") == ""
}

// cutNumbers splits text if it is two numbers with sep between them.
func cutNumbers(text, sep string) (a, b string, ok bool) {
	if a, b, ok = strings.Cut(text, sep); !ok {
		return "", "", false
	}
	a, b = strings.TrimSpace(a), strings.TrimSpace(b)
	_, okA := parseDecimal(a)
	_, okB := parseDecimal(b)
	return a, b, okA && okB
}

// cutListItem splits s at the first sep that is not inside quotes.
func cutListItem(s string, sep byte) (item, rest string) {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == sep && !quoted:
			return strings.TrimSpace(s[:i]), s[i+1:]
		}
	}
	return strings.TrimSpace(s), ""
}

// cutTime takes the first of a list of times, less its parameters. The comma
// after a weekday belongs to its date.
func cutTime(s string) (text, rest string) {
	s = strings.TrimSpace(s)
	text, rest = cutListItem(s, ',')
	if isWeekday(text) {
		_, rest = cutListItem(rest, ',')
		text = strings.TrimSuffix(s[:len(s)-len(rest)], ",")
	}
	text, _ = cutListItem(text, ';')
	return trimQuotes(text), rest
}

func isWeekday(s string) bool {
	return len(s) >= 3 && strings.Contains("Monday Tuesday Wednesday Thursday Friday Saturday Sunday", s)
}

func trimQuotes(s string) string {
	if len(s) >= 2 && s[0] == '"' && s[len(s)-1] == '"' {
		return s[1 : len(s)-1]
	}
	return s
}
