package egress

import (
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func queryFor(name string) []byte {
	query, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{
		{Name: dnsmessage.MustNewName(name + "."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET},
	}}).Pack()
	return query
}

func TestOnlyGrantedNamesGetAnAddress(t *testing.T) {
	p := New(Config{Hosts: Hosts{"db.example.com:5432", "*.example.org"}})
	defer p.Close()
	for name, want := range map[string]string{
		"DB.example.com": "db.example.com", "a.b.example.org": "a.b.example.org", "app.localhost": "127.0.0.1",
		"example.org": "", "other.example.com": "", "printer": "", "1.0.18.198.in-addr.arpa": "",
	} {
		var reply dnsmessage.Message
		if err := reply.Unpack(p.answer(queryFor(name))); err != nil {
			t.Fatal(err)
		}
		var got string
		if len(reply.Answers) > 0 {
			got = p.nameOf(Target{netip.AddrFrom4(reply.Answers[0].Body.(*dnsmessage.AResource).A).String(), 5432}).Host
		}
		if got != want {
			t.Errorf("%s leads to %q, want %q", name, got, want)
		}
	}
	if refused := p.Refusals(); len(refused) != 2 {
		t.Errorf("noted %v", refused)
	}
}

func TestTheHostsFileIsReadBackwards(t *testing.T) {
	got := namesIn("# 192.0.2.1 no\n192.0.2.1\tDB.example.com db # old\n192.0.2.10 other\n", netip.MustParseAddr("192.0.2.1"))
	if !slices.Equal(got, []string{"db.example.com", "db"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(queryFor("db.example.com"))
	p := New(Config{Hosts: Hosts{"db.example.com"}})
	defer p.Close()
	f.Fuzz(func(t *testing.T, query []byte) {
		if p.answer(query); len(p.names.addresses) > 1 {
			t.Errorf("handed out %v", p.names.addresses)
		}
	})
}
