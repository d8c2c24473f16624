package kafka

import (
	"context"
	"net"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/onerow/onerow/engines/kafka/kafkatest"
)

// outage makes a broker unreachable while the cluster's metadata still lists it, as just after a crash.
type outage struct {
	mutex  sync.Mutex
	down   string
	opened []net.Conn
}

func (o *outage) dial(ctx context.Context, network, address string) (net.Conn, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if address == o.down {
		return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
	}
	connection, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		o.opened = append(o.opened, connection)
	}
	return connection, err
}

func (o *outage) begin(address string) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.down = address
	for _, connection := range o.opened {
		connection.Close()
	}
}

func TestOffsetsAreReadFromTheNewCoordinatorWhenTheOldOneStaysDown(t *testing.T) {
	t.Parallel()
	fake, crash := kafkatest.NewFake(t, kfake.NumBrokers(3)).Fake, &outage{}
	cluster, err := NewCluster(Config{Name: "bus", Brokers: fake.ListenAddrs()})
	require.NoError(t, err)
	cluster.options = append(cluster.options, kgo.Dialer(crash.dial))
	admin, err := cluster.newAdmin(nil)
	require.NoError(t, err)
	defer admin.Close()
	_, err = admin.committed(t.Context(), "group")
	require.NoError(t, err)

	old := fake.CoordinatorFor("group")
	crash.begin(fake.ListenAddrs()[old])
	for fake.CoordinatorFor("group") == old {
		fake.RehashCoordinators()
	}

	// A request can also fail because it asked the crashed broker where the coordinator is.
	for range 10 {
		if _, err = admin.committed(t.Context(), "group"); err == nil {
			break
		}
	}
	require.NoError(t, err)
}
