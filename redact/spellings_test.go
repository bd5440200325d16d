package redact_test

import (
	"os/exec"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
	"github.com/gatekeeper/gatekeeper/redact"
)

func TestAKnownValueIsMaskedAsRealProgramsEscapeIt(t *testing.T) {
	testbed.NeedPrograms(t, "bash", "python3", "node")
	const script = `(set -x; : "$V") 2>&1; export -p | grep ' V='; printf '%q\n' "$V"; echo "${V@Q}"
python3 -c 'import csv, html, json, os, shlex, sys, urllib.parse as u, xml.sax.saxutils as x
v = os.environ["V"]
for f in repr, json.dumps, shlex.quote, html.escape, x.escape, u.quote, u.quote_plus: print(f(v))
csv.writer(sys.stdout).writerow([v])'
node -e 'const v = process.env.V, j = JSON.stringify
for (const s of [j(v), j(j(v)), encodeURIComponent(v), new URLSearchParams({v}).toString(), [v]]) console.log(s)'`
	for _, value := range []string{`Tq7'mZ4`, `Tq7"$ &<\(*/mZ4`, `Tq7'é"!mZ4`} {
		cmd := exec.Command("bash", "-c", script)
		cmd.Env = append(cmd.Environ(), "V="+value, "LC_ALL=C.UTF-8")
		out, err := cmd.Output()
		if err != nil || strings.Count(string(out), "mZ4") != 17 {
			t.Fatalf("%v:\n%s", err, out)
		}
		masked := new(redact.Redactor).With(map[string]string{"V": value}).String(string(out))
		if strings.Contains(masked, "Tq7") || strings.Contains(masked, "mZ4") {
			t.Errorf("%s shows in:\n%s", value, masked)
		}
	}
}

func TestSecretFilesAreReadAsTheirLoadersReadThem(t *testing.T) {
	const secret = "Tq7x" + "mZ4k9"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("PORT=3000\r\nDB_PASSWORD=" + secret + "\r\n")) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, content := range []string{
		string(wide), "DB_PASSWORD=" + secret + "#the old one\n", "DB_PASSWORD=" + secret + "#old\n",
		"DB=Server=db;User Id=sa;Password=" + secret + ";\n", `DB="host=db password=` + secret + ` dbname=app"`,
		"DB=app:" + secret + "@tcp(db:3306)/app\n", "DB=jdbc:sqlserver://db;password=" + secret + "\n",
		`{"ConnectionStrings": {"Default": "Host=db;Password=` + secret + `"}}`,
	} {
		r := new(redact.Redactor).With(redact.SecretsIn([]byte(content)))
		if got := r.String("tried " + secret + " on 3000"); strings.Contains(got, secret) || !strings.HasSuffix(got, " on 3000") {
			t.Errorf("%q: got %s", content, got)
		}
	}
}

func TestAnUnknownDSNLosesItsPassword(t *testing.T) {
	for text, want := range map[string]string{
		"dial app:Tq7xmZ4@tcp(db:3306)/app": "dial app:[REDACTED-BY-GATEKEEPER:url-password]@tcp(db:3306)/app",
		`Sprintf("%s:%s@tcp(%s)/%s")`:       `Sprintf("%s:%s@tcp(%s)/%s")`,
		"user:password@tcp(localhost)/db":   "user:password@tcp(localhost)/db",
	} {
		if got := new(redact.Redactor).String(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
