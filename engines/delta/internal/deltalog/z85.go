package deltalog

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
)

// Z85 encodes every four bytes as five of these digits.
const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

var errNotZ85 = errors.New("it is not in Z85")

func encodeZ85(data []byte) string {
	var text []byte
	for ; len(data) >= 4; data = data[4:] {
		number := binary.BigEndian.Uint32(data)
		for weight := uint32(85 * 85 * 85 * 85); weight > 0; weight /= 85 {
			text = append(text, z85Digits[number/weight%85])
		}
	}
	return string(text)
}

func decodeZ85(text string) (data []byte, err error) {
	if len(text)%5 != 0 {
		return nil, errNotZ85
	}
	var number uint64
	for i := range len(text) {
		digit := strings.IndexByte(z85Digits, text[i])
		number = 85*number + uint64(digit)
		if digit < 0 || number > math.MaxUint32 {
			return nil, errNotZ85
		}
		if i%5 == 4 {
			data, number = binary.BigEndian.AppendUint32(data, uint32(number)), 0
		}
	}
	return data, nil
}
