package checkpoint

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	segmentPrefix = "data-"
	segmentSize   = 32 << 20

	// The first byte of a stored chunk says how the rest is encoded.
	stored   = 0
	deflated = 1
)

var errNoRoom = errors.New("no room")

// A location is a chunk's place in the segments. A length of 0 says that the chunk is lost.
type location struct{ segment, offset, length uint32 }

type chunk struct {
	digest
	location
}

// content is a set of chunks, found by their hashes, in segment files that only grow.
// Bytes that the journal doesn't name were left by a writer that was cut off, and are written over.
type content struct {
	dir    string
	chunks map[digest]location
	// end is where the next chunk goes, and size is the sum of all chunks.
	end  location
	size int64
	// fresh chunks are not yet in the journal, and unsynced ones not yet in the index.
	fresh, unsynced []chunk

	files      map[uint32]*os.File
	compressor *flate.Writer
	packed     bytes.Buffer
	buffer     []byte
}

func (c *content) close() {
	for _, file := range c.files {
		file.Close()
	}
	c.files = nil
}

func (c *content) segmentPath(number uint32) string {
	return c.dir + "/" + segmentPrefix + strconv.Itoa(int(number))
}

func (c *content) segment(number uint32, flag int) (file *os.File, err error) {
	if file = c.files[number]; file != nil {
		return file, nil
	}
	if c.files == nil || len(c.files) >= 16 {
		c.close()
		c.files = map[uint32]*os.File{}
	}
	if file, err = os.OpenFile(c.segmentPath(number), os.O_RDWR|unix.O_NOFOLLOW|flag, 0o600); err == nil {
		c.files[number] = file
	}
	return file, err
}

// learn takes note of a chunk. It does no harm to learn one twice.
func (c *content) learn(k chunk) {
	old := c.chunks[k.digest]
	if old == k.location {
		return
	}
	c.size += int64(k.length) - int64(old.length)
	if k.length == 0 {
		delete(c.chunks, k.digest)
		return
	}
	c.chunks[k.digest], c.unsynced = k.location, append(c.unsynced, k)
	if end := k.offset + k.length; k.segment > c.end.segment || k.segment == c.end.segment && end > c.end.offset {
		c.end = location{segment: k.segment, offset: end}
	}
}

func (c *content) unsyncedSize() (size int64) {
	for _, k := range c.unsynced {
		size += int64(k.length)
	}
	return size
}

func (c *content) sync() error {
	if len(c.unsynced) == 0 {
		return nil
	}
	for number := c.unsynced[0].segment; number <= c.end.segment; number++ {
		file, err := c.segment(number, 0)
		if err == nil {
			err = file.Sync()
		}
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return syncFolder(c.dir)
}

// put stores a file, if the sum of all chunks stays within limit. Otherwise it stores none of it.
func (c *content) put(from io.Reader, compress bool, limit int64) (e Entry, err error) {
	fresh, unsynced, end := len(c.fresh), len(c.unsynced), c.end
	var list []byte
	if c.buffer == nil {
		c.buffer = make([]byte, 2*maxChunk)
	}
	err = eachChunk(from, c.buffer, func(data []byte) (err error) {
		e.content, err = c.putChunk(data, compress, limit)
		e.Size, list = e.Size+int64(len(data)), append(list, e.content[:]...)
		return err
	})
	if err == nil && len(list) > len(e.content) {
		e.flags = chunked
		e.content, err = c.putChunk(list, false, limit)
	}
	if err != nil {
		for _, k := range c.fresh[fresh:] {
			c.learn(chunk{digest: k.digest})
		}
		c.fresh, c.unsynced = c.fresh[:fresh], c.unsynced[:unsynced]
		c.cutBack(end)
	}
	return e, err
}

// cutBack frees the space after end.
func (c *content) cutBack(end location) {
	c.close()
	for number := end.segment + 1; number <= c.end.segment; number++ {
		os.Remove(c.segmentPath(number))
	}
	_ = os.Truncate(c.segmentPath(end.segment), int64(end.offset))
	c.end = end
}

func (c *content) putChunk(data []byte, compress bool, limit int64) (digest, error) {
	sum := digest(sha256.Sum256(data))
	if _, known := c.chunks[sum]; known {
		return sum, nil
	}
	packed := c.pack(data, compress)
	if c.size+int64(len(packed)) > limit {
		return sum, errNoRoom
	}
	at, err := c.write(packed)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return sum, errNoRoom
	} else if err != nil {
		return sum, err
	}
	c.learn(chunk{sum, at})
	c.fresh = append(c.fresh, chunk{sum, at})
	return sum, nil
}

func (c *content) pack(data []byte, compress bool) []byte {
	if c.packed.Reset(); compress && len(data) > 512 {
		c.packed.WriteByte(deflated)
		if c.compressor == nil {
			c.compressor, _ = flate.NewWriter(&c.packed, flate.BestSpeed)
		}
		c.compressor.Reset(&c.packed)
		_, _ = c.compressor.Write(data)
		if c.compressor.Close() == nil && c.packed.Len() < len(data) {
			return c.packed.Bytes()
		}
		c.packed.Reset()
	}
	c.packed.WriteByte(stored)
	c.packed.Write(data)
	return c.packed.Bytes()
}

func (c *content) write(packed []byte) (location, error) {
	if c.end.offset >= segmentSize {
		c.end = location{segment: c.end.segment + 1}
	}
	at := location{c.end.segment, c.end.offset, uint32(len(packed))}
	file, err := c.segment(at.segment, os.O_CREATE)
	if err == nil {
		_, err = file.WriteAt(packed, int64(at.offset))
	}
	if err == nil {
		c.end.offset += at.length
	}
	return at, err
}

func (c *content) readPacked(at location) ([]byte, error) {
	file, err := c.segment(at.segment, 0)
	if err != nil {
		return nil, err
	}
	packed := make([]byte, at.length)
	_, err = file.ReadAt(packed, int64(at.offset))
	return packed, err
}

var errLost = errors.New("its content in the store is lost or damaged")

// chunk returns only what has the hash that was asked for.
func (c *content) chunk(sum digest) ([]byte, error) {
	at, known := c.chunks[sum]
	if !known {
		return nil, errLost
	}
	packed, err := c.readPacked(at)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errLost, err)
	}
	data := packed[1:]
	if packed[0] == deflated {
		data, err = io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(data)), maxChunk))
	}
	if err != nil || sha256.Sum256(data) != sum {
		return nil, errLost
	}
	return data, nil
}

// pieces lists the chunks of a file.
func (c *content) pieces(e Entry) (sums []digest, err error) {
	if e.flags&chunked == 0 {
		return []digest{e.content}, nil
	}
	list, err := c.chunk(e.content)
	for sum := range slices.Chunk(list, len(digest{})) {
		sums = append(sums, digest(sum))
	}
	return sums, err
}

// start returns the first bytes of a file, if it is held.
func (c *content) start(e Entry) (data []byte) {
	if sums, _ := c.pieces(e); e.hasContent() && len(sums) > 0 {
		data, _ = c.chunk(sums[0])
	}
	return data
}

func (c *content) copyTo(to io.Writer, e Entry) error {
	sums, err := c.pieces(e)
	for i := 0; i < len(sums) && err == nil; i++ {
		var data []byte
		if data, err = c.chunk(sums[i]); err == nil {
			_, err = to.Write(data)
		}
	}
	return err
}

// read returns nothing for an entry that has no content.
func (c *content) read(e Entry) ([]byte, error) {
	if !e.hasContent() {
		return nil, nil
	}
	all := bytes.NewBuffer(make([]byte, 0, e.Size))
	err := c.copyTo(all, e)
	return all.Bytes(), err
}
