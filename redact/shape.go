package redact

import (
	"bytes"
	"math"
	"strings"
)

// followers lists the letters that commonly follow each letter in English. The
// pairs make up some 95% of those in prose and 37% of those in random text.
var followers = [26]string{
	"bcdfgiklmnprstuvwxy", "aeijlorsuy", "acehiklortu", "adeilorsu", "acdefgilmnpqrstvwxy", "aefilorstu", "aehinorsu",
	"aeiort", "abcdefglmnoprstvz", "s", "eis", "adeilostuy", "abeimopsu", "acdefgiklnostuv", "abcdfgiklmnoprstuvw",
	"aehiloprstu", "u", "acdefgiklmnorstuvy", "acehiklopstuwy", "acehiloprstuy", "abcdefgilmnprst", "aeio", "aehior",
	"eipt", "mnps", "e",
}

// isWordy reports whether text reads like words or an identifier, and not like
// something generated.
func isWordy(text []byte) bool {
	var common, total int
	for i := 1; i < len(text); i++ {
		switch a, b := text[i-1], text[i]; {
		case !isAlnum(a) || !isAlnum(b):
		case isLower(a) && isUpper(b), isDigit(a) && isDigit(b):
			total++
		case isLetter(a) && isLetter(b) && isOneOf(b|0x20, followers[(a|0x20)-'a']):
			common, total = common+2, total+2
		default:
			total += 2
		}
	}
	return common*10 >= total*7
}

// isRandom reports whether text looks generated, and has at least length bytes.
func isRandom(text []byte, length int) bool {
	if len(text) < length || isWordy(text) || entropy(text) < 2.5 {
		return false
	}
	letters := count(text, isLetter)
	return letters > 0 && (count(text, isDigit) > 0 || letters >= 20 && letters*10 >= len(text)*9)
}

// entropy is Shannon's, in bits a byte.
func entropy(text []byte) (bits float64) {
	var counts [256]int32
	for _, c := range text {
		counts[c]++
	}
	for _, n := range counts {
		if n > 0 {
			share := float64(n) / float64(len(text))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}

// wordsOf splits a name at punctuation and at changes of case, in lower case, last word first.
func wordsOf(name []byte) (words []string) {
	for end := len(name); end > 0; {
		start := wordStart(name, end)
		if start == end {
			end--
			continue
		}
		words, end = append(words, strings.ToLower(string(name[start:end]))), start
	}
	return words
}

// wordStart returns where the word that ends at end begins: "Key" in "apiKey",
// "API" in "myAPI". It returns end if no letter comes before.
func wordStart(name []byte, end int) int {
	start := skipBack(name, end, isLower)
	if start == end {
		return skipBack(name, end, isUpper)
	}
	if isUpper(byteAt(name, start-1)) {
		start--
	}
	return start
}

// isTemplate reports whether a value is a reference or a slot to be filled.
func isTemplate(value []byte) bool {
	first, second := byteAt(value, 0), byteAt(value, 1)
	switch {
	case first == '\\', isOneOf(first, "{<[(`") && (isOneOf(value[len(value)-1], "}>])`") || !isRandom(value, 10)):
		return true
	case first == '%' && (len(value) < 5 || isOneOf(second, "({") || value[len(value)-1] == '%'):
		return true
	case first == '$' && (isOneOf(second, "({") || all(value[1:], isName) && !isRandom(value, 12)), starts(value, "$env:"):
		return true
	case len(value) > 1 && isOneOf(first, "@_") && value[len(value)-1] == first:
		return true
	}
	for _, mark := range [...]string{"${", "$(", "{{", "#{", "%s", "%v", "***", "...", "…", "xxxx", "XXXX", placeholderOpen} {
		if bytes.Contains(value, []byte(mark)) && (len(mark) > 2 || !isRandom(value, 12) || mark[1] == '{' && bytes.IndexByte(value, '}') > 0) {
			return true
		}
	}
	return false
}

const (
	// stockValues stand in manuals, defaults and type declarations.
	stockValues = " true false null none nil undefined string required optional default disabled enabled empty unset hidden" +
		" password p@ssword passwd pass pwd secret token changeme changeit mypassword mysecret mypass mytoken yourpassword apikey" +
		" development production staging environment localhost postgres postgresql anonymous administrator foobar "
	// stockWords mark a value as a stand-in wherever they stand in it.
	stockWords = " your placeholder redacted masked here insert replace changeme todo "
)

// isStandIn reports whether a value takes the place of a secret and is none.
func isStandIn(value []byte) bool {
	if len(value) == 0 || isTemplate(value) || bytes.Count(value, value[:1]) == len(value) || bytes.Contains(bytes.ToLower(value), []byte("example")) && !bytes.Contains(value, []byte("://")) {
		return true
	}
	if len(value) > 80 {
		return false
	}
	if listed(stockValues, strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(string(value), "-", ""), "_", ""))) {
		return true
	}
	for _, word := range wordsOf(value) {
		if listed(stockWords, word) {
			return true
		}
	}
	return false
}

// isLocation reports whether a value is a path or URL, which says where a secret is.
func isLocation(value []byte) bool {
	if scheme := skip(value, 0, isToken); starts(value[scheme:], "://") || starts(value, "arn:") {
		return true
	}
	// An absolute path starts with a plain folder, however generated the rest is.
	if top := skip(value, 2, isLower); byteAt(value, 0) == '/' && top > 3 && byteAt(value, top) == '/' {
		return true
	}
	return starts(value, "./") || starts(value, "../") || starts(value, "~/") || bytes.IndexByte(value, '/') >= 0 && isWordy(value)
}
