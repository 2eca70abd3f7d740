package plug

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
)

const maxReplyBytes = 256 << 10

// client sends GETs to one device.
type client struct {
	address
	http *http.Client
	// sign adds the secret to a request.
	sign func(*http.Request)
	// denied is the cure for a request that is turned away.
	denied string
}

func newClient(a address) *client {
	variable := PasswordVariable
	if a.scheme == HomeAssistant {
		variable = TokenVariable
	}
	a.user, a.password = cmp.Or(a.user, "admin"), cmp.Or(a.password, strings.TrimRight(os.Getenv(variable), "\r\n"))
	return &client{
		address: a, sign: func(*http.Request) {}, denied: fmt.Sprintf("give its password in $%s, or as %s://USER:PASSWORD@HOST", variable, a.scheme),
		http: &http.Client{
			Transport:     &http.Transport{Proxy: nil, MaxResponseHeaderBytes: maxReplyBytes},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// get quotes nothing that the device says, since that may echo the request.
func (c *client) get(ctx context.Context, route string, into any) error {
	scheme := "http://"
	if c.tls {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+c.host+route, nil)
	if err != nil {
		return errors.New("its host is malformed")
	}
	c.sign(request)
	response, err := c.http.Do(request)
	if err != nil {
		return unreached(err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("it denies access (HTTP %d); %s", status, c.denied)
	case status >= 300 && status < 400:
		return errors.New("it answers with a redirect, which is never followed since a GET can cut the power; give the device's own address, with ?tls=true for https")
	case status != http.StatusOK:
		return fmt.Errorf("it answers HTTP %d; check that the URL names the right kind of device, host and sensor", status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return unreached(err)
	}
	if json.Unmarshal(body, into) != nil {
		return fmt.Errorf("its reply is not that of a %s device; check the scheme and the host", c.scheme)
	}
	return nil
}

// unreached leaves out the URL and the address, which Go's errors quote.
func unreached(err error) error {
	why := "it gave no HTTP reply"
	if cause, ok := errors.AsType[*os.SyscallError](err); ok {
		why = cause.Err.Error()
	} else if _, ok := errors.AsType[*net.DNSError](err); ok {
		why = "its host name is unknown"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		why = "its certificate is not trusted for that name; SSL_CERT_FILE can name your own"
	} else if errors.Is(err, context.DeadlineExceeded) {
		why = "it did not answer in time"
	}
	return fmt.Errorf("it cannot be read (%s); check its host and port", why)
}
