package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines"
)

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// isRecordError reports whether the broker rejected a batch because of the records in it.
func isRecordError(err error) bool {
	return isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp)
}

func isUnreachable(err error) bool {
	_, is := errors.AsType[net.Error](err)
	return is
}

// explain classifies an error with an engines error kind. An error that is left without a kind is
// retryable.
func (c *Cluster) explain(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, disconnected := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case err == nil || engines.KindOf(err) != "":
		return err
	case isAny(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return engines.Invalid.Errorf("Connection %s: the broker refused the login. Check the mechanism and the credentials under sasl.", c.name)
	case untrusted || notTLS:
		return engines.Invalid.Errorf("Connection %s: %w. Check its tls settings.", c.name, err)
	case disconnected || errors.Is(err, io.EOF):
		return fmt.Errorf("Connection %s: the broker hung up. Check its tls and sasl settings: %w", c.name, err)
	case errors.Is(err, kerr.InvalidSessionTimeout), errors.Is(err, kerr.InvalidTransactionTimeout):
		return engines.Invalid.Errorf("Connection %s: the broker does not allow a session_timeout of %s. Set another.", c.name, c.sessionTimeout)
	case isAny(err, kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed):
		return engines.Refused.Errorf("Connection %s: %v The user needs to read the source, to write the outputs, and all rights on "+
			"the topics, groups and transactional ids that start with the stream's name.", c.name, err)
	case isRecordError(err), errors.Is(err, kerr.InvalidTopicException):
		return engines.Failed.Errorf("Connection %s: the broker refused a record: %w. Check the topic's settings.", c.name, err)
	case isAny(err, kerr.UnsupportedCompressionType, kerr.UnsupportedForMessageFormat):
		return engines.Failed.Errorf("Connection %s: the broker refused a record: %w. Try compression: none.", c.name, err)
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return fmt.Errorf("Connection %s: another release of onerow, or another program, is in the stream's consumer group. This one starts when that has stopped", c.name)
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return fmt.Errorf("Connection %s: %w If this lasts, check that the cluster has as many brokers as its %s and %s",
			c.name, err, offsetsReplicas, transactionReplicas)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("Connection %s: the brokers did not answer in time", c.name)
	}
	return fmt.Errorf("Connection %s: %w", c.name, err)
}

func newerFormat(what string) error {
	return engines.Refused.Errorf("%s was written by a newer onerow. Upgrade this one.", what)
}
