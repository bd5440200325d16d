package address

import (
	"slices"
	"testing"
)

var localPortCases = map[string][]int{
	"http://localhost:3000/api?x=a:1":                   {3000},
	"localhost:3000":                                    {3000},
	"http://localhost":                                  {80},
	"postgresql+psycopg2://app:p%40ss@127.0.0.1/app":    {5432},
	"jdbc:postgresql://[::1]:5433/app":                  {5433},
	"sqlserver://localhost:1434;database=app":           {1434},
	"mongodb://localhost:27018,db.example.com,127.1/db": {27018, 27017},
	"app:pw@tcp(127.0.0.1:3307)/app?parseTime=true":     {3307},
	"host=localhost port=5433 dbname=app":               {5433},
	"Server=localhost,1433; Database=app":               {1433},
	"Host=localhost;Port=5433;Username=app":             {5433},
	"postgres://localhost:5432@db.example.com/app":      nil,
	"http://localhost.example.com:3000":                 nil,
	"see http://localhost:3000":                         nil,
	"http://localhost:99999":                            nil,
	"localhost":                                         nil,
	"0:30":                                              nil,
	"sqlite:///app.db":                                  nil,
}

func TestLocalPorts(t *testing.T) {
	for value, want := range localPortCases {
		if got := LocalPorts(value); !slices.Equal(got, want) {
			t.Errorf("%q names %v, want %v", value, got, want)
		}
	}
}

func FuzzServers(f *testing.F) {
	for value := range localPortCases {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, server := range Servers(value) {
			if server.Host == "" || server.Port < 0 || server.Port > 65535 {
				t.Errorf("%q names %+v", value, server)
			}
		}
	})
}
