package bucket

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sanshift/sanshift/internal/text/shell"
)

const credentialsCure = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"

// awsSettings are the AWS_* variables and the profile, as AWS's own library reads them.
type awsSettings struct {
	aws.Config
	env     config.EnvConfig
	profile config.SharedConfig
}

// loadAWS makes no request.
func loadAWS(ctx context.Context, metadata imds.ClientEnableState, more ...func(*config.LoadOptions) error) (s awsSettings, err error) {
	s.Config, err = config.LoadDefaultConfig(ctx, append(more, config.WithEC2IMDSClientEnableState(metadata), config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}))...)
	if err != nil {
		return s, fmt.Errorf("the settings for AWS cannot be used: %w: check AWS_PROFILE and the files in ~/.aws", err)
	}
	for _, source := range s.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			s.env = source
		case config.SharedConfig:
			s.profile = source
		}
	}
	return s, nil
}

// findCredentials mends two ways in which AWS's library for Go differs from its command line: it would ask Amazon
// for a role though AWS_ENDPOINT_URL names another server, and it drops the quotes around a whole credential_process.
func findCredentials(ctx context.Context, metadata imds.ClientEnableState) (aws.CredentialsProvider, error) {
	s, err := loadAWS(ctx, metadata)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(s.profile.CredentialProcess); err == nil && aws.IsCredentialsProvider(s.Credentials, &processcreds.Provider{}) {
		return processcreds.NewProvider(shell.Word(s.profile.CredentialProcess)), nil
	}
	endpoint := s.BaseEndpoint
	redirected := func(client any) *sts.Client {
		return sts.New(client.(*sts.Client).Options(), func(o *sts.Options) { o.BaseEndpoint = cmp.Or(o.BaseEndpoint, endpoint) })
	}
	s, err = loadAWS(ctx, metadata, config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
		if o.Client != nil {
			o.Client = redirected(o.Client)
		}
	}), config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
		if o.Client != nil {
			o.Client = redirected(o.Client)
		}
	}))
	return s.Credentials, err
}

// asksForMetadata reports whether the user wants the machine's own role. Unasked, no request goes to that service.
func (s awsSettings) asksForMetadata() bool {
	for profile := &s.profile; profile != nil; profile = profile.Source {
		if profile.CredentialSource == "Ec2InstanceMetadata" {
			return s.env.EC2IMDSClientEnableState != imds.ClientDisabled
		}
	}
	return s.env.EC2IMDSClientEnableState == imds.ClientEnabled
}

// endpoint is empty for Amazon's own.
func (s awsSettings) endpoint() string {
	if ignored, _, _ := config.GetIgnoreConfiguredEndpoints(context.Background(), s.ConfigSources); ignored {
		return ""
	}
	inProfile, _, _ := s.profile.GetServiceBaseEndpoint(context.Background(), "S3") // it only looks in a map
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), s.env.BaseEndpoint, inProfile, s.profile.BaseEndpoint)
}

// authorities are those of AWS_CA_BUNDLE or of the profile, or nil for the system's.
func (s awsSettings) authorities() *x509.CertPool {
	if client, ok := s.HTTPClient.(*awshttp.BuildableClient); ok && client.GetTransport().TLSClientConfig != nil {
		return client.GetTransport().TLSClientConfig.RootCAs
	}
	return nil
}

// awsCredentials lets the S3 client sign with what AWS's library finds. It reads the files anew each time, since other tools renew them.
type awsCredentials struct {
	metadata imds.ClientEnableState
	// renewAt is zero for credentials that do not expire.
	renewAt time.Time
}

func (c *awsCredentials) IsExpired() bool { return !c.renewAt.IsZero() && time.Now().After(c.renewAt) }

func (c *awsCredentials) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return c.Retrieve()
}

func (c *awsCredentials) Retrieve() (credentials.Value, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	provider, err := findCredentials(ctx, c.metadata)
	if err != nil {
		return credentials.Value{}, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	found, err := provider.Retrieve(ctx)
	if err != nil {
		return credentials.Value{}, c.explained(err)
	}
	c.renewAt = (time.Time{})
	if found.CanExpire {
		c.renewAt = time.Now().Add(time.Until(found.Expires) * 4 / 5)
	}
	return credentials.Value{AccessKeyID: found.AccessKeyID, SecretAccessKey: found.SecretAccessKey, SessionToken: found.SessionToken, SignerType: credentials.SignatureV4}, nil
}

// explained takes only a service that does not answer for an outage. A missing file is no missing object, so the cause is kept as text.
func (c *awsCredentials) explained(err error) error {
	var answer interface{ HTTPStatusCode() int }
	_, isCutOff := errors.AsType[*net.OpError](err)
	switch cause := strings.Join(strings.Fields(err.Error()), " "); {
	case c.metadata == imds.ClientDisabled && strings.Contains(cause, "ec2imds"):
		return fmt.Errorf("%w (there are no credentials): %s, or AWS_EC2_METADATA_DISABLED=false for this machine's own role", ErrRefused, credentialsCure)
	case isCutOff || errors.Is(err, context.DeadlineExceeded) || (errors.As(err, &answer) && mayPass(answer.HTTPStatusCode())):
		return fmt.Errorf("the service for credentials does not answer: %s", cause)
	default:
		return fmt.Errorf("%w (the credentials cannot be had: %s): check the profile, or the variables that name the role", ErrRefused, cause)
	}
}
