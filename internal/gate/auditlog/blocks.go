package auditlog

import "github.com/ncruces/go-sqlite3"

// The chain is cut into blocks, and each full one is summed up once. Statistics
// add up the sums, and a search skips the blocks whose sums show no match. That
// does the work of an index on every column, at far less cost for each record.
const blockSize = 8192

const blockSchema = `
CREATE TABLE blocks (block INTEGER PRIMARY KEY, earliest INTEGER NOT NULL, latest INTEGER NOT NULL) STRICT;
CREATE TABLE sums (
	block INTEGER NOT NULL, event TEXT NOT NULL, agent TEXT NOT NULL, tool TEXT NOT NULL, program TEXT NOT NULL,
	verdict TEXT NOT NULL, rule TEXT NOT NULL, hooked INTEGER NOT NULL, ending INTEGER NOT NULL, bucket INTEGER NOT NULL,
	count INTEGER NOT NULL, total_ms INTEGER NOT NULL, longest_ms INTEGER NOT NULL,
	PRIMARY KEY (block, event, agent, tool, program, verdict, rule, hooked, ending, bucket)
) STRICT, WITHOUT ROWID;
`

const (
	sumColumns = "event, agent, tool, program, verdict, rule, hooked, ending, bucket, count, total_ms, longest_ms"
	// sumRecords yields sumColumns. An ending is the sign of an exit code, and a
	// bucket is a duration cut to its first digit.
	sumRecords = `SELECT event, agent, tool, program, verdict, rule, hooked, sign(exit_code),
		CAST(substr(substr(duration_ms, 1, 1) || '000000000000000000', 1, length(duration_ms)) AS INTEGER),
		count(*), CAST(total(duration_ms) AS INTEGER), max(duration_ms) FROM records WHERE `
	sumGroups = " GROUP BY 4, 9, 1, 2, 3, 5, 6, 7, 8"

	// These take a block's first and last seq.
	sumBlock  = sumRecords + "seq BETWEEN ?1 AND ?2" + sumGroups
	timeBlock = "SELECT min(time), max(time) FROM records WHERE seq BETWEEN ?1 AND ?2 HAVING count(*) > 0"
)

// A block is a range of the chain.
type block struct {
	number, first, last int64
	// A sealed block has sums, and its times are known.
	sealed           bool
	earliest, latest int64
}

func blockNumbered(number int64) block {
	return block{number: number, first: number * blockSize, last: (number+1)*blockSize - 1}
}

// blocks lists the blocks that hold records, oldest first.
func (db *database) blocks() ([]block, error) {
	var blocks []block
	for from := int64(1); from > 0; from = blocks[len(blocks)-1].last + 1 {
		seq, err := db.number("SELECT min(seq) FROM records WHERE seq >= ?", from)
		if seq == 0 || err != nil {
			return blocks, err
		}
		b := blockNumbered(seq / blockSize)
		err = db.each("SELECT earliest, latest FROM blocks WHERE block = ?", func(s *sqlite3.Stmt) {
			b.sealed, b.earliest, b.latest = true, s.ColumnInt64(0), s.ColumnInt64(1)
		}, b.number)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}

// sealBlocks sums up the blocks that have filled since the last call.
func (db *database) sealBlocks(head int64) error {
	for {
		seq, err := db.number("SELECT min(seq) FROM records WHERE seq >= coalesce((SELECT max(block) + 1 FROM blocks), 0) * ?", int64(blockSize))
		b := blockNumbered(seq / blockSize)
		if seq <= 0 || b.last > head || err != nil {
			return err
		}
		if err := db.exec("INSERT OR REPLACE INTO sums SELECT ?3, * FROM ("+sumBlock+")", b.first, b.last, b.number); err != nil {
			return err
		}
		if err := db.exec("INSERT INTO blocks SELECT ?3, * FROM ("+timeBlock+")", b.first, b.last, b.number); err != nil {
			return err
		}
	}
}

func (db *database) unsealThrough(number int64) error {
	if err := db.exec("DELETE FROM sums WHERE block <= ?", number); err != nil {
		return err
	}
	return db.exec("DELETE FROM blocks WHERE block <= ?", number)
}

// sumsHold reports whether a block's sums, if it has any, are those of its records.
func (db *database) sumsHold(b block) (bool, error) {
	const stored = "SELECT " + sumColumns + " FROM sums WHERE block = ?3"
	wrong, err := db.number(`WITH fresh AS MATERIALIZED (`+sumBlock+`)
		SELECT EXISTS (SELECT * FROM fresh EXCEPT `+stored+`) OR EXISTS (`+stored+` EXCEPT SELECT * FROM fresh)
			OR EXISTS (`+timeBlock+` EXCEPT SELECT earliest, latest FROM blocks WHERE block = ?3)
		FROM blocks WHERE block = ?3`, b.first, b.last, b.number)
	return wrong == 0, err
}
