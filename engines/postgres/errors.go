package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onerow/onerow/engines"
)

// The SQLSTATE codes that are acted on.
const (
	protocolViolation       = "08P01"
	invalidParameter        = "22023"
	invalidText             = "22P02"
	untranslatableCharacter = "22P05"
	foreignKeyViolation     = "23503"
	uniqueViolation         = "23505"
	readOnlyTransaction     = "25006"
	unknownDatabase         = "3D000"
	serializationFailure    = "40001"
	deadlockDetected        = "40P01"
	insufficientPrivilege   = "42501"
	invalidColumnReference  = "42P10"
	diskFull                = "53100"
	outOfMemory             = "53200"
	tooManyConnections      = "53300"
	limitExceeded           = "53400"
	wrongState              = "55000"
	lockNotAvailable        = "55P03"
	queryCanceled           = "57014"
	corruptData             = "XX001"
	corruptIndex            = "XX002"
)

func sqlState(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

func inClass(code string, classes ...string) bool {
	for _, class := range classes {
		if strings.HasPrefix(code, class) {
			return true
		}
	}
	return false
}

// isRetryable covers lost connections, conflicts, shutdowns and a server that is short of
// connections. A statement that ran out of disk or memory would only do so again.
func isRetryable(code string) bool {
	return inClass(code, "08", "40", "57P", tooManyConnections, lockNotAvailable)
}

// statementError returns the server's error if the statement itself was rejected. It returns nil for a
// transient error or a cancellation.
func statementError(err error) *pgconn.PgError {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && !isRetryable(server.Code) && server.Code != queryCanceled {
		return server
	}
	return nil
}

// PgBouncer uses one SQLSTATE for all of its errors, so they can only be told apart by their text.
var (
	poolerRefusesSetting = regexp.MustCompile(`(?i)unsupported (options )?startup parameter`)
	poolerRefusesLogin   = regexp.MustCompile(`(?i)no such (database|user)|authentication failed|not allowed$|login rejected|SSL required`)
)

func isStartupParameterError(err error) bool {
	return sqlState(err) == protocolViolation && poolerRefusesSetting.MatchString(err.Error())
}

func explainConnect(ctx context.Context, config *pgx.ConnConfig, err error) error {
	where := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	server, answered := errors.AsType[*pgconn.PgError](err)
	lookup, lookedUp := errors.AsType[*net.DNSError](err)
	certificate, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case answered && (inClass(server.Code, "28", "42", "22", unknownDatabase, wrongState) || isStartupParameterError(err) ||
		server.Code == protocolViolation && poolerRefusesLogin.MatchString(server.Message)):
		return engines.Invalid.Errorf("PostgreSQL at %s refused the login: %s. Check the connection's URL.", where, server.Message)
	case lookedUp && lookup.IsNotFound:
		return engines.Invalid.Errorf("The PostgreSQL host %q does not exist. Check the connection's URL.", config.Host)
	case untrusted:
		return engines.Invalid.Errorf("PostgreSQL at %s is not trusted: %w. Check the host and sslrootcert in the connection's URL.", where, certificate.Err)
	// The driver has no type for this error. With sslmode=prefer, the error of the attempt without TLS
	// comes last instead.
	case strings.HasSuffix(err.Error(), "server refused TLS connection"):
		return engines.Invalid.Errorf("PostgreSQL at %s does not offer TLS. Turn it on there, or check sslmode in the connection's URL.", where)
	}
	// The driver lists every address that it tried, with and without TLS.
	cause := err.Error()
	return fmt.Errorf("Cannot reach PostgreSQL at %s: %s", where, strings.TrimSpace(cause[strings.LastIndex(cause, "\n")+1:]))
}

// Explain classifies a server error with an engines error kind, and removes any text that could
// contain row values.
func Explain(table engines.TableName, err error) error {
	subject := "PostgreSQL"
	if table.Name != "" {
		subject = table.String()
	}
	server, fromServer := errors.AsType[*pgconn.PgError](err)
	switch {
	case engines.KindOf(err) != "":
		return err
	case !fromServer:
		return fmt.Errorf("%s: %w", subject, err)
	}
	cause := causeOf(server)
	switch code := server.Code; {
	case isRetryable(code):
		return fmt.Errorf("%s: %s", subject, cause)
	case code == insufficientPrivilege:
		return engines.Refused.Codef(engines.CodeAccessDenied, "%s: %s. Grant the right, or connect as the table's owner.", subject, cause)
	case code == readOnlyTransaction:
		return engines.Refused.Errorf("%s: %s. Connect to the primary, with a role that may write.", subject, cause)
	case code == queryCanceled:
		return engines.Failed.Errorf("%s: %s. To lift a role's time limit, add statement_timeout=0 to the URL.", subject, cause)
	case code == outOfMemory && strings.Contains(server.Hint, "max_locks_per_transaction"):
		return engines.Failed.Errorf("%s: %s. Each partition and index takes a lock: raise max_locks_per_transaction on the server, "+
			"or run on one partition at a time.", subject, cause)
	case code == diskFull:
		return engines.Failed.Codef(engines.CodeDiskFull, "%s: %s. Free some space on the server, and run again.", subject, cause)
	case inClass(code, outOfMemory, limitExceeded):
		return engines.Failed.Errorf("%s: %s. Give the server more room, or take fewer rows at a time with --where.", subject, cause)
	case inClass(code, corruptData, corruptIndex, "58"):
		return engines.Failed.Codef(engines.CodeDamagedFile, "%s: %s. The server's files are damaged or out of its reach: repair them first.", subject, cause)
	case inClass(code, "23", "P0"):
		return engines.Refused.Errorf("%s: %s.", subject, cause)
	}
	return engines.Failed.Errorf("%s: %s.", subject, cause)
}

// causeOf returns the server's message only for the error classes that are about names and resources,
// and only if no function was running, because a trigger can raise any code with any text. Other
// messages could contain row values.
func causeOf(server *pgconn.PgError) string {
	outsideFunction := server.Where == "" || server.Where == "parallel worker"
	cause := "the server reported an error whose text may hold row values, and is in its log"
	switch {
	case inClass(server.Code, "23") && server.ConstraintName != "" && server.Routine != "exec_stmt_raise":
		cause = fmt.Sprintf("the change would break the constraint %s of %s.%s", server.ConstraintName, server.SchemaName, server.TableName)
	case server.Routine == "exec_stmt_raise" || inClass(server.Code, "P0"):
		cause = "a function raised an error whose text may hold row values, and is in the server's log"
	case inClass(server.Code, "22"):
		cause = "a value cannot be converted; the server's log says which"
	case inClass(server.Code, "53", "57") ||
		outsideFunction && inClass(server.Code, "08", "0A", "25", "2B", "3F", "40", "42", "54", "55", "58", corruptData, corruptIndex):
		cause = server.Message
	}
	return fmt.Sprintf("%s (SQLSTATE %s)", cause, server.Code)
}
