package address

import (
	"strconv"
	"strings"
)

// IsLoopback reports whether a host name or address, without a port, means this machine.
func IsLoopback(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if ip, ok := ParseIP(host); ok {
		return ip.IsLoopback() || ip.IsUnspecified()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// Port reads a port's number.
func Port(text string) (port int, ok bool) {
	number, err := strconv.ParseUint(text, 10, 16)
	return int(number), err == nil && number > 0
}

// A Server is a host and port that a setting names. Port is 0 if it is neither written nor implied.
type Server struct {
	Scheme, Host string
	Port         int
}

// Servers reads a whole value as the address of one or more servers: a URL, host:port,
// Go's user@tcp(host:port)/db, or a connection string of libpq or .NET.
func Servers(value string) []Server {
	if servers := connectionString(value); servers != nil {
		return servers
	}
	if strings.ContainsAny(value, " \t\n") {
		return nil
	}
	if _, inner, found := strings.Cut(value, "@tcp("); found {
		inner, _, _ = strings.Cut(inner, ")")
		value = "mysql://" + inner
	}
	scheme, hosts := Authority(value)
	hosts, _, _ = strings.Cut(hosts[strings.LastIndexByte(hosts, '@')+1:], ";")
	var servers []Server
	for one := range strings.SplitSeq(hosts, ",") {
		host, written := SplitHost(one)
		port, ok := Port(written)
		if written == "" {
			port, ok = usualPort(scheme), scheme != ""
		}
		// "10:30" is no address, though inet_aton would take it.
		if ok && host != "" && strings.Trim(host, "0123456789") != "" {
			servers = append(servers, Server{scheme, strings.ToLower(host), port})
		}
	}
	return servers
}

// connectionString reads "host=db port=5433" and "Server=db,1433;Database=app".
func connectionString(value string) []Server {
	separator := " "
	if strings.Contains(value, ";") {
		separator = ";"
	}
	if strings.Contains(value, "://") || !strings.Contains(value, separator) {
		return nil
	}
	var server Server
	for pair := range strings.SplitSeq(value, separator) {
		key, text, _ := strings.Cut(pair, "=")
		switch text = strings.TrimSpace(text); strings.ToLower(strings.TrimSpace(key)) {
		case "host", "hostaddr", "server", "data source":
			host, written := SplitHost(strings.Replace(strings.TrimPrefix(text, "tcp:"), ",", ":", 1))
			server.Host = strings.ToLower(host)
			if port, ok := Port(written); ok {
				server.Port = port
			}
		case "port":
			server.Port, _ = Port(text)
		}
	}
	if server.Host == "" {
		return nil
	}
	return []Server{server}
}

// usualPort also takes a scheme with a prefix or a driver, as in jdbc:postgresql and mysql+pymysql.
func usualPort(scheme string) int {
	scheme, _, _ = strings.Cut(scheme[strings.LastIndexByte(scheme, ':')+1:], "+")
	return map[string]int{
		"http": 80, "ws": 80, "https": 443, "wss": 443, "postgres": 5432, "postgresql": 5432, "postgis": 5432,
		"mysql": 3306, "mysql2": 3306, "mariadb": 3306, "redis": 6379, "rediss": 6379, "valkey": 6379, "mongodb": 27017,
		"amqp": 5672, "amqps": 5671, "nats": 4222, "memcached": 11211, "sqlserver": 1433, "mssql": 1433, "bolt": 7687,
		"neo4j": 7687, "mqtt": 1883,
	}[scheme]
}

// LocalPorts lists the ports of the Servers that are on this machine.
func LocalPorts(value string) (ports []int) {
	for _, server := range Servers(value) {
		if server.Port != 0 && IsLoopback(server.Host) {
			ports = append(ports, server.Port)
		}
	}
	return ports
}
