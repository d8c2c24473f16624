package network

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// The errors of LoadTLS. Callers reword them to name their own settings.
var (
	ErrBadAuthority   = errors.New("the file of trusted certificates cannot be used")
	ErrBadCertificate = errors.New("the client certificate or its key cannot be used")
)

// TLSFiles are the paths of PEM files. Each may be empty.
type TLSFiles struct{ Authority, Certificate, Key string }

// LoadTLS returns a config that trusts the authority in place of the system's, and presents the certificate.
func LoadTLS(files TLSFiles) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if files.Authority != "" {
		bundle, err := os.ReadFile(files.Authority)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBadAuthority, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("%w: %s holds no PEM certificate", ErrBadAuthority, files.Authority)
		}
	}
	if files.Certificate != "" || files.Key != "" {
		pair, err := tls.LoadX509KeyPair(files.Certificate, files.Key)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBadCertificate, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
