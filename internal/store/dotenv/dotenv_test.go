package dotenv

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
)

// generated is built here so that no scanner takes this file for a leak.
var generated = "q7Zk" + "2Lp9Xw4" + "Rt8Vb3Nm6Hs1"

func values(f *File) (all []string) {
	for _, v := range f.Variables {
		all = append(all, v.Name+"="+v.Value)
	}
	return all
}

func TestValues(t *testing.T) {
	for text, want := range map[string][]string{
		"A=1\n\n# note\nexport B = two words # note\n": {"A=1", "B=two words"},
		"A=5433#note\nB=#fff\nC= # note\nD: yaml":      {"A=5433", "B=#fff", "C=", "D=yaml"},
		"A=db://u:p#q@host":                            {"A=db://u:p#q@host"},
		`A="x # \"y\"\n" # note`:                       {"A=x # \"y\"\n"},
		"A='one\r\ntwo'\r\nB=`x`\r\nC='c:\\'":          {"A=one\ntwo", "B=x", `C=c:\`},
		"A=x\nB=${A}/$A/${C:-z}/\\$A\nC='$A'":          {"A=x", "B=x/x/z/$A", "C=$A"},
		"A=\"open\nB=\"b\"\rC=c":                       {`A="open`, "B=b", "C=c"},
	} {
		if f := Parse([]byte(text)); !slices.Equal(values(f), want) || f.Err() != nil {
			t.Errorf("%q: got %q, %v, want %q", text, values(f), f.Err(), want)
		}
	}
	if err := Parse([]byte("A='1\n2'\noops\n")).Err(); err == nil || err.Error() != "line 3 is not NAME=value" {
		t.Errorf("got %v", err)
	}
}

func TestEncodingsAreReadAndKept(t *testing.T) {
	for _, e := range []encoding{
		{}, {marked: true}, {true, binary.LittleEndian}, {true, binary.BigEndian}, {false, binary.LittleEndian},
	} {
		f := Parse([]byte(e.encode("APP_NAME=Café\r\nTOKEN=abc\r\n")))
		got, _ := f.StandIn(Access{})
		if f.Variables[0].Value != "Café" || got != e.encode("APP_NAME=Café\r\nTOKEN="+Placeholder+"\r\n") {
			t.Errorf("%v: got %q and %q", e, values(f), got)
		}
	}
}

func TestPlainSettingsStayAsTheyAreSpelt(t *testing.T) {
	for _, line := range []string{
		"PORT=3000", "PORT=3000#web", "export FLASK_APP=shop.web:create_app", "DEBUG = True", "API_KEY=",
		"GREETING='Hi there'",
		"VITE_API_URL=https://api.example.com/v1", "NEXT_PUBLIC_ANON_KEY=" + generated, "AWS_REGION=us-east-1",
		"JWT_EXPIRES_IN=7d", "AUTH_ENABLED=true", "NEXTAUTH_URL=http://localhost:3000", "TLS_KEY_FILE=./certs/dev.pem",
		"DATABASE_URL=sqlite:///dev.db", "REDIS_URL=redis://127.0.0.1:6379/0", "DB=postgres://app@localhost/shop",
		"OPENAI_MODEL=gpt-4o-mini", "DJANGO_SETTINGS_MODULE=site.settings.dev", "ALLOWED_HOSTS=a.test,b.test",
		"BRAND=#ff8800",
		`MAIL_FROM="Shop <shop@example.com>"`, "BASE_URL=http://${HOST}:${PORT}", "TZ=Europe/Berlin", "WORKERS=4", "set -a",
		"NODE_OPTIONS=--max-old-space-size=4096", "MAX_UPLOAD_SIZE=10485760", "SESSION_DRIVER=file", "PGHOST=localhost",
	} {
		if got, withheld := Parse([]byte(line)).StandIn(Access{}); got != line || withheld != nil {
			t.Errorf("%s: got %s, withholding %q", line, got, withheld)
		}
	}
}

func TestSecretsAreWithheld(t *testing.T) {
	// The secret stands between ‹ and ›.
	for _, text := range []string{
		"SECRET_KEY=‹dev›", "PGPASSWORD=‹postgres›", "DB_PASS=‹1234›", "PIN=‹1234›", "apiKey=‹word›", "THING=‹GEN›",
		"THING=‹hunter2›",
		"APP_NAME=‹GEN›", "THING=‹word›", "THING=‹correct-horse-battery-staple›", "VITE_CLIENT_SECRET=‹word›",
		"VITE_DB=db://u:‹word›@host",
		"DATABASE_URL=postgres://app:‹app2›@localhost/db", "URL=redis://:‹word›@host", "URL=https://‹word›@host",
		"URL=db://u:‹a/b#c›@host", "URL=https://host/?token=‹word›", "URL=db://u:p@host/?password=‹word›",
		"SLACK_WEBHOOK_URL=https://host/‹word›", "URL=https://host/‹GEN›", "DB=root:‹word›@tcp(host)/db",
		"CONNECTION=Server=db;Password=‹word›", "JAVA_OPTS=-Ddb.password=‹word›", "OPTS=--password ‹word›",
		"# OLD=‹word›", "PORT=1 # ‹word›", "PORT=1#‹GEN›", "PASSWORD=#‹word›", "PASSWORD=$‹HUNTER›", "PASSWORD=${X:-‹word›}",
		"A=‹word›\nB=${A}\nPASSWORD=${B}", "A=‹word›\nURL=db://u:${A}@host", "KEY=\"a\nPORT=‹80›\nb\"", "‹word›",
		"KEY=-----BEGIN X-----\n‹ABCD›=\n-----END X-----", "KEY=abc\nabc/def\n‹ABCD›=", "KEY=abc\n‹aB3x›=",
		"KEY=\"abc\n‹abcd›==",
		`CONFIG={"password":"‹word›"}`, "ID=‹123e4567-e89b-12d3-a456-426614174000›", "THING=‹4111111111111111›",
	} {
		text = strings.ReplaceAll(text, "GEN", generated)
		_, rest, _ := strings.Cut(text, "‹")
		secret, _, _ := strings.Cut(rest, "›")
		got, _ := Parse([]byte(strings.NewReplacer("‹", "", "›", "").Replace(text))).StandIn(Access{})
		if strings.Contains(got, secret) {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestAccess(t *testing.T) {
	f := Parse([]byte("PASS=word\nURL=db://u:${PASS}@host\nKEY='a\nb'\nTOKEN=t\nDB=\"db://u:p@host:1/x\"\n"))
	if !f.Variables[1].Secret {
		t.Error("a URL that is made of a secret isn't one")
	}
	got, withheld := f.StandIn(Access{
		Real:       func(name string) bool { return name == "URL" },
		Substitute: func(v Variable) (string, bool) { return "swapped", v.Name == "TOKEN" },
	})
	want := "PASS=word\nURL=db://u:${PASS}@host\nKEY=" + Placeholder + "\n\nTOKEN=swapped\n" +
		`DB="db://u:` + barePlaceholder + "@host:1/x\"\n"
	if got != want || !slices.Equal(withheld, []string{"KEY", "DB"}) {
		t.Errorf("got %q, withholding %q", got, withheld)
	}
}

func TestFileNames(t *testing.T) {
	for name, want := range map[string][2]bool{
		"a/.env": {true}, ".env.local": {true}, "prod.env": {true}, ".dev.vars": {true}, ".env.example": {true, true},
		".envrc": {}, ".env.d.ts": {}, "example.txt": {},
	} {
		if got := [2]bool{IsFile(name), IsExample(name)}; got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("export A=\"x\n${B:-y}\" # z\r\nURL=db://u:p@h\nKEY='a\\'b'\n")
	f.Add("\xff\xfeA\x00=\x001\x00")
	f.Fuzz(func(t *testing.T, text string) {
		file := Parse([]byte(text))
		file.StandIn(Access{})
		all, _ := file.StandIn(Access{Real: func(string) bool { return true }})
		if again := Parse([]byte(all)); file.Err() == nil && len(again.Variables) > len(file.Variables) {
			t.Errorf("%q became %q", values(file), values(again))
		}
	})
}
