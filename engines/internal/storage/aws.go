package storage

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/network"
)

// AWS returns the config for one of Amazon's services. Keys that start with the service's name
// come first, then those that start with "client.", and then AWS's own environment and profiles.
func (o *Opener) AWS(ctx context.Context, service string, settings Settings) (aws.Config, error) {
	setting := func(name string) string { return settings.First(service+"."+name, "client."+name) }
	options := []func(*config.LoadOptions) error{
		config.WithLogger(logging.Nop{}), config.WithHTTPClient(o.aws),
		config.WithRegion(setting("region")), config.WithSharedConfigProfile(setting("profile-name")),
	}
	// Take the key id, the secret and the session token from the same prefix.
	from := service
	if settings.First(service+".access-key-id", service+".secret-access-key") == "" {
		from = "client"
	}
	id, secret := settings[from+".access-key-id"], settings[from+".secret-access-key"]
	if (id == "") != (secret == "") {
		return aws.Config{}, engines.Invalid.Errorf("The connection has only one of %s.access-key-id and %[1]s.secret-access-key. Set both.", from)
	} else if id != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(id, secret, settings[from+".session-token"])))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return loaded, engines.Invalid.Errorf("The AWS settings cannot be loaded: %w. Check the profile's name and ~/.aws/config.", err)
	}
	if settings.IsOn(service + ".anonymous") {
		loaded.Credentials = aws.AnonymousCredentials{}
		return loaded, nil
	}
	if role := setting("role-arn"); role != "" {
		issuer := sts.NewFromConfig(loaded, func(o *sts.Options) { o.Region = cmp.Or(o.Region, defaultRegion) })
		loaded.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(issuer, role, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = cmp.Or(setting("role-session-name"), "onerow")
		}))
	}
	if _, err := loaded.Credentials.Retrieve(ctx); err != nil {
		return loaded, fmt.Errorf("found no AWS credentials (%s). Set AWS_PROFILE, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
			"or the connection's %s.access-key-id and %[2]s.secret-access-key", err.Error(), service)
	}
	return loaded, nil
}

// AWSRetryer returns the SDK's standard retryer without its retry quota, which would make it give up under
// throttling.
func AWSRetryer(change ...func(*retry.StandardOptions)) aws.Retryer {
	return retry.NewStandard(append(change, func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = network.MaxAttempts, ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(try int, _ error) (time.Duration, error) { return network.Backoff.Delay(try), nil })
		o.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(unlessUnreachable)}, o.Retryables...)
	})...)
}

func unlessUnreachable(err error) aws.Ternary {
	if network.NeverSent(err) {
		return aws.FalseTernary
	}
	return aws.UnknownTernary
}
