package sdks

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
	"example.com/pacer/pacertest"
)

func newOpenAI() openai.Client {
	paced := pacer.NewTransport(nil, pacer.WithAttemptTimeout(10*time.Minute))
	return openai.NewClient(
		option.WithHTTPClient(&http.Client{Transport: paced}),
		option.WithMaxRetries(0),
	)
}

var openAI = llmSDK{
	env:    "OPENAI",
	recipe: func() ask { return askOpenAI(newOpenAI()) },
	over: func(transport http.RoundTripper) ask {
		return askOpenAI(openai.NewClient(option.WithHTTPClient(&http.Client{Transport: transport})))
	},
	talk: func(transport http.RoundTripper) talk {
		return talkOpenAI(openai.NewClient(option.WithHTTPClient(&http.Client{Transport: transport}), option.WithMaxRetries(0)))
	},
}

func talkOpenAI(client openai.Client) talk {
	return func(ctx context.Context, c chat) error {
		params := openai.ChatCompletionNewParams{Model: c.model, MaxCompletionTokens: openai.Int(c.maxTokens)}
		if c.manual != "" {
			params.PromptCacheKey = openai.String("manual")
			params.Messages = append(params.Messages, openai.SystemMessage(c.manual))
		}
		parts := []openai.ChatCompletionContentPartUnionParam{openai.TextContentPart(c.question)}
		if c.image != "" {
			parts = append(parts, openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: "data:image/png;base64," + c.image}))
		}
		params.Messages = append(params.Messages, openai.UserMessage(parts))

		if !c.stream {
			answer, err := client.Chat.Completions.New(ctx, params)
			if err != nil {
				return err
			}
			return c.checkAnswer(answer.Choices[0].Message.Content)
		}
		stream := client.Chat.Completions.NewStreaming(ctx, params)
		defer func() { _ = stream.Close() }() // it was only read
		var answer openai.ChatCompletionAccumulator
		for stream.Next() {
			answer.AddChunk(stream.Current())
		}
		if err := stream.Err(); err != nil {
			return err
		}
		return c.checkAnswer(answer.Choices[0].Message.Content)
	}
}

func askOpenAI(client openai.Client, opts ...option.RequestOption) ask {
	return func(ctx context.Context, prompt string) error {
		_, err := client.Chat.Completions.New(ctx, openai.ChatCompletionNewParams{
			Model:               "test",
			MaxCompletionTokens: openai.Int(maxTokens),
			Messages:            []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)},
		}, opts...)
		return err
	}
}

func TestOpenAIBatch(t *testing.T) { openAI.testBatches(t, false) }

func TestOpenAI(t *testing.T) {
	openAI.test(t)

	scenario(t, "its request timeout covers the wait", func(t *testing.T) {
		openAI.serve(t, hourly(1))
		ask := askOpenAI(newOpenAI(), option.WithRequestTimeout(time.Minute))
		require.NoError(t, ask(t.Context(), "one"))

		assert.ErrorAs(t, ask(t.Context(), "two"), new(*pacer.WaitError))
	})

	scenario(t, "a refused upload is sent again", func(t *testing.T) {
		handler := answering(429, 200)
		openAI.serve(t, pacertest.LLM(roomy, roomy), pacertest.WithHandler(handler))
		client := newOpenAI()

		_, err := client.Files.New(t.Context(), openai.FileNewParams{File: strings.NewReader("a batch"), Purpose: openai.FilePurposeBatch})

		assert.NoError(t, err)
		handler.assertSentTwice(t, "a batch")
	})
}
