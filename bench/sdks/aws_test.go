package sdks

import (
	"context"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/assert"

	"example.com/pacer"
	"example.com/pacer/pacertest"
)

func newDynamoDB(cfg aws.Config) *dynamodb.Client {
	cfg.HTTPClient = &http.Client{Transport: pacer.NewTransport(nil)}
	cfg.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = 10, ratelimit.None
		})
	}
	return dynamodb.NewFromConfig(cfg)
}

func awsConfig(srv *pacertest.Server) aws.Config {
	return aws.Config{
		Region:       "eu-west-1",
		BaseEndpoint: &srv.URL,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	}
}

func putItem(ctx context.Context, client *dynamodb.Client, id string) error {
	_, err := client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: aws.String("orders"),
		Item:      map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: id}},
	})
	return err
}

func TestAWS(t *testing.T) {
	scenario(t, "a failed write is sent again", func(t *testing.T) {
		handler := answering(503, 200)
		client := newDynamoDB(awsConfig(serve(t, hourly(1000), pacertest.WithHandler(handler))))

		assert.NoError(t, putItem(t.Context(), client, "hello"))
		handler.assertSentTwice(t, "hello")
	})
}
