package sql_test

import (
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/sql"
)

func TestRead(t *testing.T) {
	for want, texts := range map[sql.Change][]string{
		sql.None: {
			"", "select updated_at from users", "SELECT * FROM jobs WHERE state = 'delete; drop'", `select "update" from t`,
			"show create table users", "explain delete from t", "select replace(a, 'x', 'y') from t for update",
			`\d+ users`, ".schema users\nselect 1", "-- drop it later\nselect 1 /* delete */;", "(select 1) union (select 2)",
			"begin; set search_path = a; select 1; commit", "pragma table_info(users)",
		},
		sql.Adds: {
			"insert into t values ('drop')", "create table t (a int references u on delete cascade)", "select 1 into t",
			"select pg_terminate_backend(1)", "set global a = 1", "call tidy()", "grant all on t to a", `\copy t from a.csv`,
		},
		sql.Overwrites: {
			"UPDATE users SET a=1", "alter table t add a int", "explain analyze update t set a = 1", "replace into t values (1)",
			"insert into t values (1) on conflict (a) do update set a = 1", "with a as (update t set a = 1) select 1",
		},
		sql.Drops: {
			"select 1; drop table t", "truncate t", "alter table t drop a", "select 'it''s'; delete from t",
			`select 'a\''; delete from t`, "select 1 /*! ; drop table t */", "select 1 --it's\n; drop table t",
			"do $$ begin delete from t; end $$", "\\x\ndelete from t", `\x \\ delete from t`, "select `'`; drop table t",
		},
	} {
		for _, text := range texts {
			if got := sql.Read(text); got != want {
				t.Errorf("%q: got %d, want %d", text, got, want)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("select 'a', \"b\" /* c */ -- d\n; \\d")
	f.Fuzz(func(t *testing.T, text string) {
		if sql.Read("drop table t;"+text) != sql.Drops {
			t.Errorf("%q hides the statement before it", text)
		}
	})
}
