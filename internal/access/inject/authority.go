package inject

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"strings"
	"sync"
	"time"
)

const (
	// lifetime allows for a dev server that is left running. The key itself is gone when the command ends.
	lifetime = 7 * 24 * time.Hour
	// maxLeaves bounds what a command can have kept for the names below a wildcard.
	maxLeaves = 64
)

// An authority signs for one command's sites and no others. Its key is never written anywhere.
type authority struct {
	certificate  *x509.Certificate
	key, leafKey *ecdsa.PrivateKey

	mutex  sync.Mutex
	leaves map[string]*tls.Certificate
}

func newAuthority(hosts []string) (a *authority, err error) {
	template := newTemplate("gatekeeper authority " + rand.Text()[:8])
	template.IsCA, template.MaxPathLenZero, template.KeyUsage = true, true, x509.KeyUsageCertSign
	template.PermittedDNSDomainsCritical = true
	for _, pattern := range hosts {
		host, _, _ := net.SplitHostPort(pattern)
		if ip := net.ParseIP(host); ip == nil {
			template.PermittedDNSDomains = append(template.PermittedDNSDomains, strings.TrimPrefix(host, "*."))
		} else {
			if short := ip.To4(); short != nil {
				ip = short
			}
			only := &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))}
			template.PermittedIPRanges = append(template.PermittedIPRanges, only)
		}
	}
	// A kind of name for which nothing is permitted would not be constrained at all.
	if len(template.PermittedDNSDomains) == 0 {
		template.PermittedDNSDomains = []string{"gatekeeper.invalid"}
	}
	if len(template.PermittedIPRanges) == 0 {
		template.PermittedIPRanges = []*net.IPNet{{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(32, 32)}}
	}
	a = &authority{leaves: map[string]*tls.Certificate{}}
	for _, key := range []**ecdsa.PrivateKey{&a.key, &a.leafKey} {
		if *key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return nil, err
		}
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err == nil {
		a.certificate, err = x509.ParseCertificate(raw)
	}
	return a, err
}

func newTemplate(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{name}},
		NotBefore: now.Add(-time.Hour), NotAfter: now.Add(lifetime), BasicConstraintsValid: true,
	}
}

func (a *authority) issue(host string) (*tls.Certificate, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if leaf := a.leaves[host]; leaf != nil {
		return leaf, nil
	}
	template := newTemplate("gatekeeper proxy")
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.leafKey.Public(), a.key)
	if err != nil {
		return nil, err
	}
	leaf := &tls.Certificate{Certificate: [][]byte{raw}, PrivateKey: a.leafKey}
	if len(a.leaves) < maxLeaves {
		a.leaves[host] = leaf
	}
	return leaf, nil
}
