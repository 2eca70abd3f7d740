package plug

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/benchrow/benchrow/internal/secret"
)

// The variables that hold a secret which the URL leaves out.
const (
	PasswordVariable = "BENCHROW_METER_PASSWORD"
	TokenVariable    = "HASS_TOKEN"
)

// address is a meter's URL. None of its errors quotes it, since it may hold a secret.
type address struct {
	scheme, host   string
	tls            bool
	user, password string // a token is the password
	entity         string
	channel        string // empty if none is named
	refresh        time.Duration
	command        []string
}

var (
	secretQuery = regexp.MustCompile(`^[^?]*\?(.*&)?(password|token)=`)
	hostShape   = regexp.MustCompile(`^([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?$`)
	// toolLogin matches a password in the flags of the programs that usually read a meter.
	toolLogin   = regexp.MustCompile(`(?:\b(?:ipmitool|mosquitto_\w+)\b[^|]*\s-P\s*|\s(?:-u|--user)[ =]?['"]?[\w.-]*:)['"]?([^\s'"$][^\s'"]*)`)
	entityShape = regexp.MustCompile(`^[a-z_]+\.[a-z0-9_]+$`)
)

// Check says what is wrong with a URL, without opening it.
func Check(text string) error {
	_, err := parse(text)
	return err
}

func parse(text string) (a address, err error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), ":")
	if a.scheme = strings.ToLower(scheme); a.scheme == Exec {
		return a, a.readCommand(rest)
	}
	rest, found := strings.CutPrefix(rest, "//")
	if _, known := devices[a.scheme]; !known || !found {
		return a, errors.New("it must begin with shelly://, tasmota://, homeassistant:// or exec: and then name the meter")
	}
	var query string
	if secretQuery.MatchString(rest) {
		rest, query, _ = strings.Cut(rest, "?")
	}
	// People paste a password as it is, so it reaches to the last @.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		user, password, both := strings.Cut(rest[:at], ":")
		if !both {
			user, password = "", user
		}
		a.user, a.password, rest = unescape(user), unescape(password), rest[at+1:]
	}
	if query == "" {
		rest, query, _ = strings.Cut(rest, "?")
	}
	host, path, _ := strings.Cut(rest, "/")
	if !hostShape.MatchString(host) {
		return a, fmt.Errorf("it names no host; write %s://HOST or %[1]s://USER:PASSWORD@HOST:PORT", a.scheme)
	}
	for option := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		if err := a.set(option); err != nil {
			return a, err
		}
	}
	a.host, a.entity = host, strings.TrimPrefix(strings.TrimSuffix(path, "/"), "api/states/")
	switch _, _, noPort := net.SplitHostPort(host); {
	case a.scheme != HomeAssistant && path != "":
		return a, errors.New("it takes no path, since benchrow sends only routes that it knows to switch nothing; name a channel with ?channel=N")
	case a.scheme != HomeAssistant:
	case !entityShape.MatchString(a.entity) || a.channel != "":
		return a, errors.New("it must name one sensor of power, as in homeassistant://HOST/sensor.desk_power")
	case noPort != nil && !a.tls:
		a.host += ":8123"
	}
	return a, nil
}

func unescape(text string) string {
	plain, _ := url.PathUnescape(text) // a lone % stands for itself
	return cmp.Or(plain, text)
}

func (a *address) set(option string) (err error) {
	name, value, _ := strings.Cut(option, "=")
	switch value = unescape(value); name {
	case "user":
		a.user = value
	case "password", "token":
		a.password = value
	case "tls":
		if a.tls, err = strconv.ParseBool(value); err != nil {
			return errors.New("tls must be true or false")
		}
	case "channel":
		n, err := strconv.ParseUint(value, 10, 8)
		if err != nil {
			return errors.New("channel must be a number, counted from 0")
		}
		a.channel = fmt.Sprint(n)
	case "refresh":
		if a.refresh, err = time.ParseDuration(value); err != nil || a.refresh < 50*time.Millisecond || a.refresh > time.Hour {
			return errors.New("refresh must be a time from 50ms to 1h, such as 5s")
		}
	default:
		return errors.New("it has an unknown option; there are channel, refresh and tls")
	}
	return nil
}

// Hide gives a URL without what may be secret: its user and password, or a command's arguments.
// It also lists the secrets that it surely holds. Of a malformed URL only a known scheme is left.
func Hide(text string) (shown string, secrets []string) {
	a, err := parse(text)
	_, known := devices[a.scheme]
	switch {
	case err != nil && (known || a.scheme == Exec):
		return a.scheme + ":" + secret.Hidden, nil
	case err != nil:
		return secret.Hidden, nil
	case len(a.command) > 1:
		for _, span := range secret.Find(text) {
			secrets = append(secrets, text[span.From:span.To])
		}
		for _, login := range toolLogin.FindAllStringSubmatch(text, -1) {
			secrets = append(secrets, login[1])
		}
		return Exec + ":" + a.command[0] + " " + secret.Hidden, secrets
	case a.password != "":
		return strings.TrimSuffix(a.scheme+"://"+secret.Hidden+"@"+a.host+"/"+a.entity, "/"), []string{a.password}
	}
	return text, nil
}
