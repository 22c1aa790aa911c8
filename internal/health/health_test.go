package health

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEachChangeIsToldOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Status
		assert.False(t, s.Record(nil, time.Second))
		assert.True(t, s.Record(io.EOF, time.Second))
		assert.False(t, s.Record(io.ErrClosedPipe, time.Second))
		assert.False(t, s.Record(nil, time.Second), "it has not been calm")
		assert.Equal(t, io.ErrClosedPipe, s.Err())

		time.Sleep(time.Second)
		assert.True(t, s.Record(nil, time.Second))
		assert.NoError(t, s.Err())
	})
}
