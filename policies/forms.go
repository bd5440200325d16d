package policies

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/gatekeeper/gatekeeper/internal/store/tomldoc"
)

// A form is a type of value that a key takes.
type form[T any] struct {
	shape shape
	read  func(r *reader, v *tomldoc.Value) (T, error)
	// looseness orders the values of a setting: see Entry.
	looseness func(T) float64
}

// A shape is a form as the JSON Schema describes it.
type shape struct {
	name    string
	choices []string
	list    bool
}

const off = "off"

func expect(v *tomldoc.Value, kind tomldoc.Kind) error {
	if v.Kind != kind {
		return fmt.Errorf("want %s, not %s", kind, v.Kind)
	}
	return nil
}

// stringForm is a string that parse checks and may rewrite.
func stringForm(name string, parse func(r *reader, text string) (string, error)) form[string] {
	return form[string]{shape: shape{name: name}, read: func(r *reader, v *tomldoc.Value) (string, error) {
		if err := expect(v, tomldoc.String); err != nil {
			return "", err
		}
		if strings.TrimSpace(v.Text) == "" {
			return "", errors.New("the value is empty")
		}
		return parse(r, v.Text)
	}}
}

// wordForm is a stringForm in which a stray character would go unseen and
// quietly keep a rule from matching.
func wordForm(parse func(r *reader, text string) (string, error)) form[string] {
	return stringForm("text", func(r *reader, text string) (string, error) {
		for _, c := range text {
			if !unicode.IsPrint(c) && c != '\n' && c != '\t' {
				return "", fmt.Errorf("%q holds the invisible character %U", text, c)
			}
		}
		return parse(r, strings.TrimSpace(text))
	})
}

func asWritten(_ *reader, text string) (string, error) { return text, nil }

func textForm() form[string]    { return stringForm("text", asWritten) }
func commandForm() form[string] { return wordForm(asWritten) }

// choiceForm takes one of choices, which go from strict to loose.
func choiceForm(choices ...string) form[string] {
	f := stringForm("choice", func(_ *reader, text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("unknown value %q %s", text, tomldoc.Suggest(text, choices))
		}
		return text, nil
	})
	f.shape.choices = choices
	f.looseness = func(text string) float64 { return float64(slices.Index(choices, text)) }
	return f
}

// switchForm is a boolean of which the value loose permits more.
func switchForm(loose bool) form[bool] {
	return form[bool]{
		shape: shape{name: "switch"},
		read: func(_ *reader, v *tomldoc.Value) (bool, error) {
			return v.Text == "true", expect(v, tomldoc.Bool)
		},
		looseness: func(on bool) float64 {
			if on == loose {
				return 1
			}
			return 0
		},
	}
}

func patternForm() form[string] {
	return stringForm("text", func(_ *reader, text string) (string, error) {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return "", err
		}
		if pattern.MatchString("") {
			return "", fmt.Errorf("%q matches the empty text, and so everything", text)
		}
		return text, nil
	})
}

func variableForm() form[string] {
	return wordForm(func(_ *reader, text string) (string, error) {
		if !madeOf(text, "_*") {
			return "", fmt.Errorf("%q is no variable name: use letters, digits, _ and *", text)
		}
		return text, nil
	})
}

func nameForm() form[string] {
	return wordForm(func(_ *reader, text string) (string, error) {
		if !madeOf(text, "_-.") {
			return "", fmt.Errorf("%q is no name: use letters, digits, _, - and dots", text)
		}
		return text, nil
	})
}

func madeOf(text, punctuation string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return c > unicode.MaxASCII || !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(punctuation, c)
	})
}

func hostForm() form[string] {
	return wordForm(func(_ *reader, text string) (string, error) {
		text = strings.ToLower(text)
		if _, err := netip.ParsePrefix(text); err == nil {
			return text, nil
		}
		host, port := splitHost(text)
		_, notAddress := netip.ParseAddr(host)
		number, _ := strconv.Atoi(port)
		named := host == "*" || madeOf(strings.TrimPrefix(host, "*."), "_-.")
		if !named && notAddress != nil || port != "" && (number < 1 || number > math.MaxUint16) {
			return "", fmt.Errorf(`%q is no host: write "example.com", "*.example.com" or "example.com:8443", with no scheme or path`, text)
		}
		return text, nil
	})
}

func portForm() form[int] {
	return form[int]{shape: shape{name: "port"}, read: func(_ *reader, v *tomldoc.Value) (int, error) {
		if v.Kind != tomldoc.Integer || v.Int < 1 || v.Int > math.MaxUint16 {
			return 0, errors.New("want a port from 1 to 65535, without quotes")
		}
		return int(v.Int), nil
	}}
}

// globForm is a path that may hold patterns, and stays relative if it is.
func globForm() form[string] {
	return wordForm(func(r *reader, text string) (string, error) {
		text = r.expandHome(text)
		if text[0] == '~' || text[0] == '$' || strings.Contains(text, `\`) {
			return "", fmt.Errorf("%q is not expanded: start a path with ~/ or /, or write it from the workspace, with / between folders", text)
		}
		return filepath.Clean(text), nil
	})
}

// pathForm is an absolute path. A relative one is empty where there is no workspace.
func pathForm() form[string] {
	return form[string]{shape: shape{name: "text"}, read: func(r *reader, v *tomldoc.Value) (string, error) {
		path, err := globForm().read(r, v)
		if path = strings.TrimSuffix(path, "/**"); err == nil && strings.Contains(path, "*") {
			err = fmt.Errorf("%q is a pattern: name a file or folder, which covers all that is below it", v.Text)
		}
		switch {
		case err != nil:
			return "", err
		case path == "":
			return "/", nil
		case filepath.IsAbs(path):
			return path, nil
		case r.workspace == "":
			return "", nil
		}
		return filepath.Join(r.workspace, path), nil
	}}
}

// limitForm is a positive amount, or "off" for zero. A lower one is stricter.
func limitForm[T ~int | ~int64](name, example string, parse func(v *tomldoc.Value) float64) form[T] {
	return form[T]{
		shape: shape{name: name},
		read: func(_ *reader, v *tomldoc.Value) (T, error) {
			if v.Kind == tomldoc.String && v.Text == off {
				return 0, nil
			}
			amount := parse(v)
			if !(amount >= 1 && amount < math.MaxInt64/2) {
				return 0, fmt.Errorf(`want a %s above zero, such as %s, or "off"`, name, example)
			}
			return T(amount), nil
		},
		looseness: func(amount T) float64 {
			if amount == 0 {
				return math.Inf(1)
			}
			return float64(amount)
		},
	}
}

func countForm() form[int] {
	return limitForm[int]("count", "100", func(v *tomldoc.Value) float64 { return float64(v.Int) })
}

func durationForm() form[time.Duration] {
	return limitForm[time.Duration]("duration", `"90s", "10m", "1h30m" or "30d"`, func(v *tomldoc.Value) float64 {
		if days, unit := splitUnit(v.Text); unit == "d" {
			return days * float64(24*time.Hour)
		}
		duration, _ := time.ParseDuration(strings.ReplaceAll(v.Text, " ", ""))
		return float64(duration)
	})
}

func sizeForm() form[int64] {
	return limitForm[int64]("size", `"512MiB" or "2GB"`, func(v *tomldoc.Value) float64 {
		amount, unit := splitUnit(v.Text)
		for power, prefix := range []string{"", "k", "m", "g", "t"} {
			switch strings.ToLower(unit) {
			case prefix + "b":
				return amount * math.Pow(1000, float64(power))
			case prefix + "ib":
				return amount * math.Pow(1024, float64(power))
			}
		}
		return 0
	})
}

func rateForm() form[Rate] {
	return form[Rate]{
		shape: shape{name: "rate"},
		read: func(_ *reader, v *tomldoc.Value) (Rate, error) {
			count, unit := splitUnit(v.Text)
			rate := Rate{Count: int(min(count, math.MaxInt32))}
			switch unit {
			case "/s", "/sec", "/second":
				rate.Per = time.Second
			case "/m", "/min", "/minute":
				rate.Per = time.Minute
			case "/h", "/hour":
				rate.Per = time.Hour
			}
			if v.Text != off && (rate.Per == 0 || count < 1 || count != float64(rate.Count)) {
				return rate, errors.New(`want a rate such as "10/s", "600/min" or "5000/h", or "off"`)
			}
			return rate, nil
		},
		looseness: func(rate Rate) float64 {
			if rate.Count == 0 {
				return math.Inf(1)
			}
			return float64(rate.Count) / rate.Per.Seconds()
		},
	}
}

// splitUnit reads "1.5 GB". The amount is zero if there is none.
func splitUnit(text string) (amount float64, unit string) {
	unit = strings.TrimLeft(text, "0123456789.")
	amount, _ = strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	return amount, strings.ReplaceAll(unit, " ", "")
}

// folderForm names projects. It must be absolute, as a path from the workspace would fit every one.
func folderForm() form[string] {
	return form[string]{shape: shape{name: "text"}, read: func(r *reader, v *tomldoc.Value) (string, error) {
		if v.Kind == tomldoc.String && !strings.HasPrefix(v.Text, "/") && !strings.HasPrefix(v.Text, "~") {
			return "", fmt.Errorf("%q must start with ~/ or /", v.Text)
		}
		return pathForm().read(r, v)
	}}
}
