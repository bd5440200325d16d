package allowlist_test

import (
	"slices"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/judge"
)

func TestPortsThatALineNames(t *testing.T) {
	j := judge.New(t, map[string]string{"package.json": `{"scripts": {
		"build": "SITE_URL=http://localhost:3000 tsc", "seed": "DATABASE_URL=postgres://localhost:5433/app node seed.js",
		"test": "node test.js"}}`})
	for line, want := range map[string][]int{
		`psql -h localhost -p 5433 -c 'select 1'`:         {5433},
		`psql --host=127.0.0.1 -c 'select 1'`:             {5432},
		`PGPORT=5434 psql -h localhost -l`:                {5434},
		`export PGHOST=localhost PGPORT=5434; pg_dump -s`: {5434},
		`PGPORT=5434 psql -h localhost -p 5433 -l`:        {5433},
		`psql postgres://app@localhost:5433/app -l`:       {5433},
		`psql -d postgres://localhost:5433/app -l`:        {5433},
		`psql 'host=localhost port=5433' -l`:              {5433},
		`mysql -h 127.0.0.1 -P3307 -e 'show tables'`:      {3307},
		`redis-cli ping`:                                           {6379},
		`redis-cli -p 6390 get localhost:3000`:                     {6390},
		`nc -z localhost 8025`:                                     {8025},
		`curl localhost:3000 http://[::1]:4000/a`:                  {3000, 4000},
		`curl -d http://localhost:4000 http://localhost:3000/hook`: {3000},
		`curl -k https://localhost/`:                               {443},
		`node smoke.js http://localhost:3000`:                      {3000},
		`pytest --base-url=http://127.0.0.1:8000`:                  {8000},
		`python3 -c 'urlopen("http://localhost:8000/")'`:           {8000},
		`API_URL=http://localhost:3000 npm test`:                   {3000},
		`DB_PORT=5433 npm test`:                                    {5433},
		`npm run seed`:                                             {5433},
		`npm run build`:                                            nil,
		`PORT=3000 npm test`:                                       nil,
		`DB_HOST=db.example.com DB_PORT=5433 npm test`:             nil,
		`psql -h db.example.com -p 5433 -l`:                        nil,
		`psql -p 5433 -l`:                                          nil, // a Unix socket
		`redis-cli --version`:                                      nil,
		`echo http://localhost:3000; grep -r localhost:3000 .`:     nil,
		`node log.js 'moved to http://localhost:3000'`:             nil,
	} {
		var got []int
		for _, command := range j.Analyze(line).Commands {
			got = append(got, command.Ports...)
		}
		slices.Sort(got)
		if got = slices.Compact(got); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", line, got, want)
		}
	}
}
