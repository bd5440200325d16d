package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/shell"

	"github.com/gatekeeper/gatekeeper/effect"
	"github.com/gatekeeper/gatekeeper/internal/lang/address"
	"github.com/gatekeeper/gatekeeper/internal/store/environ"
)

// maxRange bounds a range of published ports. A wider one is for media or FTP, not for a project's tests.
const maxRange = 10

type composeService struct {
	Image          string
	Privileged     yaml.Node
	Ports, Volumes []yaml.Node
}

// composeServices reads all documents of a compose file.
func composeServices(text []byte) (map[string]composeService, error) {
	services := map[string]composeService{}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document struct{ Services map[string]composeService }
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return services, nil
		} else if err != nil {
			return nil, err
		}
		maps.Copy(services, document.Services)
	}
}

func (s *survey) fromCompose() {
	// An override file can add the mount to a service whose ports another file publishes.
	published, powers := map[string][]int{}, map[string]string{}
	for _, file := range s.filesNamed(s.known.Compose.Files) {
		if s.known.Compose.Skip.has(path.Base(file)) {
			continue
		}
		text, ok := s.read(file)
		if !ok {
			continue
		}
		services, err := composeServices(text)
		if err != nil {
			s.fault(file, err)
		}
		s.services = slices.AppendSeq(s.services, maps.Keys(services))
		for word := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r != '_' && !unicode.IsUpper(r) }) {
			s.composed[word] = true
		}
		dir := path.Dir(file)
		expand := s.interpolator(dir)
		for _, name := range slices.Sorted(maps.Keys(services)) {
			key := path.Join(dir, name)
			if power := s.powerOf(services[name], dir, expand); power != "" {
				powers[key] = "the service " + name + " " + power
			}
			for _, node := range services[name].Ports {
				ports, container, err := publishedPorts(target(&node), expand)
				if err != nil {
					s.fault(place(file, node.Line), err)
				}
				for _, port := range ports {
					s.proposePort(port, place(file, node.Line), "service "+name)
				}
				if published[key] = append(published[key], ports...); s.portUse(container) != "" {
					s.bar(ports, "it leads to "+s.portUse(container))
				}
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(powers)) {
		s.bar(published[key], powers[key])
	}
}

// interpolator fills in ${NAME:-default} as compose does: from the environment, then from .env. It runs nothing.
func (s *survey) interpolator(dir string) func(string) string {
	lookUp := func(name string) string {
		if value, set := environ.Lookup(s.env, name); set {
			return value
		}
		for _, file := range s.dotenv {
			if file.name == path.Join(dir, ".env") {
				return file.value(name)
			}
		}
		return ""
	}
	return func(text string) string {
		if expanded, err := shell.Expand(text, lookUp); err == nil {
			return expanded
		}
		return text
	}
}

// powerOf says how a service could take over the machine, if it could.
func (s *survey) powerOf(service composeService, dir string, expand func(string) string) string {
	if privileged := expand(target(&service.Privileged).Value); privileged != "" && privileged != "false" {
		return "is privileged"
	}
	if s.known.Never.Images.has(expand(service.Image)) {
		return "is a container engine"
	}
	for _, node := range service.Volumes {
		var long struct{ Source string }
		if node.Decode(&long) != nil {
			long.Source = target(&node).Value
		}
		source, _, _ := strings.Cut(expand(long.Source), ":")
		if s.known.Never.Mounts.has(source) {
			return "mounts " + source
		}
		for _, mounted := range s.foldersAt(dir, source) {
			zone := s.Paths.Classify(effect.Read, mounted, true)
			if zone == effect.Keystore || zone == effect.Control || filepath.Ext(mounted) == ".sock" {
				return "mounts " + source
			}
		}
	}
	return ""
}

// publishedPorts reads "[IP:]PUBLISHED:CONTAINER[/PROTOCOL]", or the long form of it. A port that is left to
// chance, isn't TCP or can't be reached on loopback gives none.
func publishedPorts(node *yaml.Node, expand func(string) string) (ports []int, container int, err error) {
	var port struct {
		Target, Published, Protocol string
		HostIP                      string `yaml:"host_ip"`
	}
	if node.Kind == yaml.MappingNode {
		if err := node.Decode(&port); err != nil {
			return nil, 0, err
		}
		port.Target, port.Published, port.HostIP = expand(port.Target), expand(port.Published), expand(port.HostIP)
	} else {
		var short string
		short, port.Protocol, _ = strings.Cut(expand(node.Value), "/")
		short, port.Target = cutLast(short)
		port.HostIP, port.Published = cutLast(short)
	}
	container, _ = address.Port(port.Target)
	if ip := strings.Trim(port.HostIP, "[]"); ip != "" && !address.IsLoopback(ip) {
		return nil, container, nil
	}
	if port.Published == "" || port.Published == "0" || port.Protocol != "" && !strings.EqualFold(port.Protocol, "tcp") {
		return nil, container, nil
	}
	from, to, isRange := strings.Cut(port.Published, "-")
	if !isRange {
		to = from
	}
	first, okFirst := address.Port(from)
	last, okLast := address.Port(to)
	if !okFirst || !okLast || last < first || last-first >= maxRange {
		// The text isn't quoted, since it may have been filled in from a secret.
		return nil, container, fmt.Errorf("it publishes neither a port nor a range of up to %d", maxRange)
	}
	for number := first; number <= last; number++ {
		ports = append(ports, number)
	}
	return ports, container, nil
}

func cutLast(text string) (before, after string) {
	colon := strings.LastIndexByte(text, ':')
	return text[:max(colon, 0)], text[colon+1:]
}
