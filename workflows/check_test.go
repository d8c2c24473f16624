package workflows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
)

func TestDoctorAsksAWorkerAboutEachConnection(t *testing.T) {
	s := newStage(t)
	s.fail("examine", 1, engines.Invalid.Errorf("The login was refused."))
	_, err := s.Connections(t.Context()) // The worker is polling by then.
	require.NoError(t, err)
	diagnoses := s.Doctor(t.Context(), nil)
	require.Len(t, diagnoses, 4)
	assert.True(t, diagnoses[0].OK && diagnoses[1].OK && diagnoses[2].OK, "%v", diagnoses)
	assert.Equal(t, client.Diagnosis{Subject: "dwh", Check: engines.Check{Name: "connection", Message: "The login was refused."}}, diagnoses[3])
	s.record("examined")
}
