// Package address takes URLs and host addresses apart. It accepts what net/url refuses and programs take.
package address

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"
)

// ParseIP also takes the forms of inet_aton, such as 0xa9fea9fe and 127.1.
func ParseIP(host string) (netip.Addr, bool) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().WithZone(""), true
	}
	parts := strings.Split(host, ".")
	var value uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		number, err := strconv.ParseUint(part, 0, max(bits, 1))
		if err != nil || len(parts) > 4 {
			return netip.Addr{}, false
		}
		value = value<<bits | number
	}
	var bytes [4]byte
	binary.BigEndian.PutUint32(bytes[:], uint32(value))
	return netip.AddrFrom4(bytes), true
}

// SplitHost returns the host and the port, which may be empty.
func SplitHost(address string) (host, port string) {
	if inner, ok := strings.CutPrefix(address, "["); ok {
		host, port, _ = strings.Cut(inner, "]")
		return host, strings.TrimPrefix(port, ":")
	}
	if strings.Count(address, ":") > 1 {
		return address, ""
	}
	host, port, _ = strings.Cut(address, ":")
	return host, port
}

// Authority returns the scheme of a URL, which may be empty, and what follows up to the path.
func Authority(url string) (scheme, address string) {
	scheme, address, hasScheme := strings.Cut(url, "://")
	if !hasScheme || strings.ContainsAny(scheme, "/?#") {
		scheme, address = "", url
	}
	if end := strings.IndexAny(address, "/?#"); end >= 0 {
		address = address[:end]
	}
	return strings.ToLower(scheme), address
}

// Unescape decodes the percent escapes of ASCII letters.
func Unescape(text string) string {
	var out []byte
	for i := 0; i < len(text); i++ {
		value, err := strconv.ParseUint(text[min(i+1, len(text)):min(i+3, len(text))], 16, 7)
		if text[i] == '%' && err == nil && value != 0 {
			out, i = append(out, byte(value)), i+2
		} else {
			out = append(out, text[i])
		}
	}
	return string(out)
}

// Join returns host:port, or the host alone where the port is no number.
func Join(host, port string) string {
	if _, err := strconv.Atoi(port); err != nil {
		return host
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host + ":" + port
}

// IsRemote tells scp's host:path, and URLs, from local paths.
func IsRemote(text string) bool {
	before, _, found := strings.Cut(text, ":")
	return found && before != "" && !strings.Contains(before, "/")
}
