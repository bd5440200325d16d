package ratelimit

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const version = 1

type bucket struct {
	agent, tool              string
	tokens, burst, perSecond float64
}

// encode writes "VERSION TIME", then a line a bucket as it stands at that time.
func encode(buckets []bucket, now time.Time) []byte {
	text := fmt.Appendf(nil, "%d %d\n", version, now.UnixNano())
	for _, b := range buckets {
		text = fmt.Appendf(text, "%s %s %g %g %g\n", url.QueryEscape(b.agent), url.QueryEscape(b.tool), b.tokens, b.burst, b.perSecond)
	}
	return text
}

// decode returns the buckets refilled up to now. It drops full ones, which
// bounds the file, and damaged ones, so that a crash can't block all work.
func decode(text string, now time.Time) ([]bucket, error) {
	header, text, _ := strings.Cut(text, "\n")
	format, stamp, _ := strings.Cut(header, " ")
	if found, _ := strconv.Atoi(format); found > version {
		return nil, fmt.Errorf("has format %d, and this gatekeeper knows only %d: upgrade gatekeeper", found, version)
	}
	written, _ := strconv.ParseInt(stamp, 10, 64)
	// A clock that was set back refills nothing, and takes nothing away.
	elapsed := max(0, now.Sub(time.Unix(0, written)).Seconds())
	var buckets []bucket
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		b, ok := decodeBucket(line)
		if b.tokens += elapsed * b.perSecond; ok && b.tokens < b.burst {
			buckets = append(buckets, b)
		}
	}
	return buckets, nil
}

func decodeBucket(line string) (b bucket, ok bool) {
	fields := strings.Split(line, " ")
	if len(fields) != 5 {
		return b, false
	}
	var err error
	for i, name := range [...]*string{&b.agent, &b.tool} {
		if *name, err = url.QueryUnescape(fields[i]); err != nil {
			return b, false
		}
	}
	for i, number := range [...]*float64{&b.tokens, &b.burst, &b.perSecond} {
		if *number, err = strconv.ParseFloat(fields[2+i], 64); err != nil {
			return b, false
		}
	}
	return b, b.tokens >= 0 && b.perSecond > 0
}
