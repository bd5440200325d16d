package checkpoint

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"strings"
)

// The kinds of record. Each is its length, its checksum, its kind and its body.
const (
	metaRecord    = 'M' // JSON
	stepRecord    = 'S' // JSON; a later one for the same step replaces it
	chunkRecord   = 'C' // where chunks lie
	changeRecord  = 'X' // changes, which also apply to the mirror
	historyRecord = 'H' // changes that the mirror already shows
	endRecord     = 'E' // ends an index, with the length of the journal that it stands for
)

const (
	recordHead = 8
	// batchSize is the most changes or chunks in one record.
	batchSize = 4096
)

var errDamaged = errors.New("a record is damaged")

// records gathers records for one write.
type records []byte

func (r *records) add(kind byte, fill func([]byte) []byte) {
	start := len(*r)
	*r = fill(append(*r, 0, 0, 0, 0, 0, 0, 0, 0, kind))
	body := (*r)[start+recordHead:]
	binary.LittleEndian.PutUint32((*r)[start:], uint32(len(body)))
	binary.LittleEndian.PutUint32((*r)[start+4:], crc32.ChecksumIEEE(body))
}

func (r *records) addJSON(kind byte, value any) {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	r.add(kind, func(b []byte) []byte { return append(b, text...) })
}

func (r *records) addChanges(kind byte, changes []Change) {
	for batch := range slices.Chunk(changes, batchSize) {
		r.add(kind, func(b []byte) []byte {
			for _, c := range batch {
				b = binary.AppendUvarint(b, uint64(c.step))
				b = append(binary.AppendUvarint(b, uint64(len(c.Path))), c.Path...)
				if c.step != 0 {
					b = appendEntry(b, c.Before)
				}
				b = appendEntry(b, c.After)
			}
			return b
		})
	}
}

func (r *records) addChunks(chunks []chunk) {
	for batch := range slices.Chunk(chunks, batchSize) {
		r.add(chunkRecord, func(b []byte) []byte {
			for _, c := range batch {
				b = append(b, c.digest[:]...)
				for _, number := range [...]uint32{c.segment, c.offset, c.length} {
					b = binary.AppendUvarint(b, uint64(number))
				}
			}
			return b
		})
	}
}

func appendEntry(b []byte, e Entry) []byte {
	b = append(binary.AppendUvarint(b, uint64(e.Mode)), byte(e.flags))
	if !e.Exists() {
		return b
	}
	b = append(b, byte(e.LeftOut))
	for _, number := range [...]uint64{uint64(e.Size), uint64(e.uid), uint64(e.gid), e.inode} {
		b = binary.AppendUvarint(b, number)
	}
	b = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, uint64(e.modified)), uint64(e.changed))
	if e.hasContent() {
		b = append(b, e.content[:]...)
	}
	return b
}

// A decoder reads a record's body. After the first fault it yields zeros.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) more() bool { return len(d.rest) > 0 && !d.bad }

func (d *decoder) err() error {
	if d.bad {
		return errDamaged
	}
	return nil
}

func (d *decoder) number() uint64 {
	number, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.bad = true
		return 0
	}
	d.rest = d.rest[size:]
	return number
}

// take returns n bytes, or after a fault enough zeros for any fixed field.
func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.bad = true
		return make([]byte, len(digest{}))
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) entry() (e Entry) {
	if e.Mode, e.flags = uint32(d.number()), flags(d.take(1)[0]); !e.Exists() {
		return e
	}
	e.LeftOut = Omission(d.take(1)[0])
	e.Size, e.uid, e.gid, e.inode = int64(d.number()), uint32(d.number()), uint32(d.number()), d.number()
	e.modified, e.changed = int64(binary.LittleEndian.Uint64(d.take(8))), int64(binary.LittleEndian.Uint64(d.take(8)))
	if e.hasContent() {
		e.content = digest(d.take(uint64(len(e.content))))
	}
	return e
}

func decodeChanges(body []byte, visit func(Change)) error {
	d := decoder{rest: body}
	for d.more() {
		c := Change{step: int64(d.number())}
		c.Path = string(d.take(d.number()))
		if c.step != 0 {
			c.Before = d.entry()
		}
		if c.After = d.entry(); d.bad || !plainPath(c.Path) {
			return errDamaged
		}
		visit(c)
	}
	return nil
}

// plainPath reports whether a path stays within its root.
func plainPath(path string) bool {
	return path != "" && path != ".." &&
		!strings.HasPrefix(path, "../") && !strings.HasSuffix(path, "/..") && !strings.Contains(path, "/../")
}

func decodeChunks(body []byte, visit func(chunk)) error {
	d := decoder{rest: body}
	for d.more() {
		c := chunk{digest: digest(d.take(uint64(len(digest{}))))}
		c.segment, c.offset, c.length = uint32(d.number()), uint32(d.number()), uint32(d.number())
		if !d.bad {
			visit(c)
		}
	}
	return d.err()
}

// readRecords visits the records from start up to size, and returns where the last whole one ends.
// The body lasts until the next visit.
func readRecords(file io.ReaderAt, start, size int64, visit func(kind byte, body []byte) error) (int64, error) {
	reader := bufio.NewReaderSize(io.NewSectionReader(file, start, size-start), int(min(size-start, 64<<10)))
	var head [recordHead]byte
	var body []byte
	for size-start > recordHead {
		if _, err := io.ReadFull(reader, head[:]); err != nil {
			return start, err
		}
		length := int64(binary.LittleEndian.Uint32(head[:]))
		if length == 0 || length > size-start-recordHead {
			break
		}
		body = slices.Grow(body[:0], int(length))[:length]
		if _, err := io.ReadFull(reader, body); err != nil {
			return start, err
		}
		if crc32.ChecksumIEEE(body) != binary.LittleEndian.Uint32(head[4:]) {
			break
		}
		if err := visit(body[0], body[1:]); err != nil {
			return start, err
		}
		start += recordHead + length
	}
	return start, nil
}
