package address_test

import (
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/address"
)

func TestParseIP(t *testing.T) {
	for _, host := range []string{"127.1", "0x7f000001", "0177.0.0.1", "::ffff:127.0.0.1"} {
		if ip, ok := address.ParseIP(host); !ok || ip.String() != "127.0.0.1" {
			t.Errorf("%s: got %v, %v", host, ip, ok)
		}
	}
}

func FuzzHostIsPartOfTheURL(f *testing.F) {
	f.Add("https://[::1]:80/a%41")
	f.Fuzz(func(t *testing.T, url string) {
		_, authority := address.Authority(url)
		host, _ := address.SplitHost(authority)
		if address.ParseIP(address.Unescape(host)); !strings.Contains(url, host) {
			t.Errorf("%q has the host %q", url, host)
		}
	})
}
