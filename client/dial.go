package client

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"

	"go.temporal.io/api/serviceerror"
	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc/codes"

	"github.com/onerow/onerow/engines"
)

// Dial connects to the cluster that Temporal's standard variables and profiles name.
func Dial(ctx context.Context, options Options) (*Client, error) {
	connection, err := DialTemporal(ctx, log.NewStructuredLogger(slog.Default()), nil)
	if err != nil {
		return nil, err
	}
	return New(connection, options), nil
}

// ClusterIsSet reports whether Temporal's standard variables or profiles name a cluster.
// Settings that cannot be read count as one, so that Dial gets to say what is wrong with them.
func ClusterIsSet() bool {
	options, err := envconfig.LoadDefaultClientOptions()
	return err != nil || options.HostPort != ""
}

// DialTemporal is like Dial, but returns the Temporal client itself. Metrics may be nil.
func DialTemporal(ctx context.Context, logger log.Logger, metrics temporal.MetricsHandler) (temporal.Client, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, engines.Invalid.Errorf("Temporal's settings cannot be read: %w.", err)
	}
	options.Logger, options.MetricsHandler = logger, metrics
	connection, err := temporal.DialContext(ctx, options)
	if err == nil {
		return connection, nil
	}
	if explained := Explain(err); engines.KindOf(explained) != "" {
		return nil, explained
	}
	// gRPC keeps only the text of a handshake's error.
	check := "TEMPORAL_ADDRESS, and if the cluster has TLS, set TEMPORAL_TLS=true and any client certificate that it wants"
	if strings.Contains(err.Error(), "x509") {
		check = "TEMPORAL_TLS_SERVER_CA_CERT_PATH and TEMPORAL_TLS_SERVER_NAME"
	} else if options.ConnectionOptions.TLS != nil || options.Credentials != nil {
		check = "TEMPORAL_ADDRESS, that the cluster has TLS, and TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH"
	}
	return nil, engines.Failed.Errorf("Temporal at %s cannot be reached: %w. Check %s.", cmp.Or(options.HostPort, temporal.DefaultHostPort), err, check)
}

// Explain adds advice to an authentication, permission or missing-namespace error from Temporal. It returns
// other errors unchanged.
func Explain(err error) error {
	if missing, ok := errors.AsType[*serviceerror.NamespaceNotFound](err); ok {
		return engines.Invalid.Errorf("Temporal has no namespace %q. Check TEMPORAL_NAMESPACE, or make it with: "+
			"temporal operator namespace create", missing.Namespace)
	}
	for cause := err; cause != nil; cause = errors.Unwrap(cause) {
		if code := serviceerror.ToStatus(cause).Code(); code == codes.Unauthenticated || code == codes.PermissionDenied {
			return engines.Failed.Errorf("Temporal turned this client away: %v. Check TEMPORAL_API_KEY or the client certificate, "+
				"and its rights in TEMPORAL_NAMESPACE.", cause)
		}
	}
	return err
}
