package embedded

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/server/common/config"
)

const (
	endpointFile   = "endpoint.json"
	endpointFormat = 1
	serverName     = "onerow.embedded"
)

// endpoint is how a server is reached. Every user of the machine can reach a loopback port, and
// whoever can start a workflow can use the worker's credentials. So each of the server's ports
// demands this certificate, which only the home's owner can read.
type endpoint struct {
	Format      int    `json:"format"`
	Address     string `json:"address"`
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

func newEndpoint(address string) (endpoint, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return endpoint{}, err
	}
	template := &x509.Certificate{
		DNSNames:              []string{serverName},
		NotBefore:             time.Now().AddDate(-1, 0, 0),
		NotAfter:              time.Now().AddDate(100, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	template.Subject.CommonName = serverName
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	return endpoint{
		Format:      endpointFormat,
		Address:     address,
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}, errors.Join(certificateErr, keyErr)
}

func (e endpoint) serverTLS() config.RootTLS {
	certificate := base64.StdEncoding.EncodeToString(e.Certificate)
	group := config.GroupTLS{
		Server: config.ServerTLS{
			CertData:          certificate,
			KeyData:           base64.StdEncoding.EncodeToString(e.Key),
			ClientCAData:      []string{certificate},
			RequireClientAuth: true,
		},
		Client: config.ClientTLS{ServerName: serverName, RootCAData: []string{certificate}},
	}
	return config.RootTLS{Internode: group, Frontend: group}
}

// publish need not be atomic, because a reader that finds a partial file retries.
func (e endpoint) publish(dir string) error {
	data, err := json.Marshal(e)
	return errors.Join(err, os.WriteFile(filepath.Join(dir, endpointFile), data, 0o600))
}

func removeEndpoint(dir string) error { return os.Remove(filepath.Join(dir, endpointFile)) }

func dialEndpoint(ctx context.Context, dir string) (net.Conn, error) {
	data, err := os.ReadFile(filepath.Join(dir, endpointFile))
	if err != nil {
		return nil, err
	}
	var e endpoint
	if err := json.Unmarshal(data, &e); err != nil {
		return nil, err
	}
	if e.Format > endpointFormat {
		return nil, errors.New("a newer onerow hosts the embedded Temporal")
	}
	pair, err := tls.X509KeyPair(e.Certificate, e.Key)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(pair.Leaf)
	dialer := tls.Dialer{
		// After a kill the file names a port that something else may have, and never answer on.
		NetDialer: &net.Dialer{Timeout: 5 * time.Second},
		Config:    &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: trusted, ServerName: serverName, NextProtos: []string{"h2"}},
	}
	return dialer.DialContext(ctx, "tcp", e.Address)
}
