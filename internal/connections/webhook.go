package connections

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/internal/config"
)

const postTimeout = 20 * time.Second

// webhook is a connection that takes notifications. Its URL is a secret, so no error may quote it.
type webhook struct{ name, url string }

type webhookSettings struct {
	URL string `json:"url" jsonschema:"An http or https URL that takes a POST of JSON, such as a Slack webhook."`
}

func openWebhook(entry config.Connection) (webhook, error) {
	settings, err := config.Decode[webhookSettings](entry)
	if parsed, parseErr := url.Parse(settings.URL); err == nil && (parseErr != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
		err = engines.Invalid.Errorf("Connection %s: url must start with https:// or http://, and name a host.", entry.Name)
	}
	return webhook{entry.Name, settings.URL}, err
}

func checkWebhook(entry config.Connection) error {
	_, err := openWebhook(entry)
	return err
}

func (s *Set) isWebhook(name string) bool {
	return kinds[s.Config.Connections[name].Engine].capabilities.Webhook
}

func (s *Set) webhook(name string) (webhook, error) {
	entry, err := s.Find(name)
	if err != nil {
		return webhook{}, err
	} else if !s.isWebhook(name) {
		return webhook{}, engines.Invalid.Errorf(`notify: connection %s is no webhook. Add one with "engine: webhook" and its "url".`, name)
	}
	return openWebhook(entry)
}

// CheckAccess implements engines.Checker.
func (webhook) CheckAccess(context.Context, *engines.TableName) ([]engines.Check, error) {
	return []engines.Check{{Name: "webhook", OK: true, Message: "Its URL is well formed. Nothing was sent to it."}}, nil
}

// Post sends a JSON document to a webhook connection.
func (s *Set) Post(ctx context.Context, name string, document []byte) error {
	hook, err := s.webhook(name)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.url, bytes.NewReader(document))
	if err != nil {
		return engines.Invalid.Errorf("Connection %s: its url cannot be used.", name)
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect would turn the POST into a GET, which seems to succeed.
	client := http.Client{Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("the webhook %s %s", name, describeFailure(err))
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices:
		return nil
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return fmt.Errorf("the webhook %s answered %d %s", name, status, http.StatusText(status))
	default:
		return engines.Failed.Errorf("The webhook %s answered %d %s. Check its url.", name, status, http.StatusText(status))
	}
}

// describeFailure says what went wrong without the error's own text, which has the URL or its host.
func describeFailure(err error) string {
	_, isUnknownHost := errors.AsType[*net.DNSError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case isUnknownHost:
		return "has a host that cannot be found"
	case isUntrusted:
		return "has a certificate that is not trusted"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "refused the connection"
	}
	return "did not answer"
}
