// Package voice reads and writes voice.zip: the voice settings, with their API
// keys, as one file under WinZip AES encryption.
package voice

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"crypto/aes"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha1"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

// Limits, which are far above any real settings.
const (
	MaxArchive = 1 << 20
	MaxConfig  = 64 << 10
)

// The ways in which an archive does not open.
var (
	ErrPassword = errors.New("The password is wrong.")
	ErrTooLarge = errors.New("The voice settings are larger than the limit of 64 KiB, or 1 MiB for the archive.")
	ErrDamaged  = errors.New("This is not an intact zip archive with a voice.json in it.")
	ErrOldZip   = errors.New("This archive uses the old ZipCrypto encryption. Make it again with AES-256.")
)

const (
	member    = "voice.json"
	methodAES = 99
	extraAES  = 0x9901
	// encrypted is a bit of the general purpose flags.
	encrypted              = 1
	verifierSize, codeSize = 2, 10
)

var order = binary.LittleEndian

// keys are what a password and a salt give; the key is twice as long as the salt.
type keys struct{ cipher, authentication, verifier []byte }

func derive(password string, salt []byte) (keys, error) {
	size := 2 * len(salt)
	all, err := pbkdf2.Key(sha1.New, password, salt, 1000, 2*size+verifierSize)
	if err != nil {
		return keys{}, err
	}
	return keys{all[:size], all[size : 2*size], all[2*size:]}, nil
}

// crypt is AES in counter mode, with the little-endian counter from 1 that the format has.
func (k keys) crypt(data []byte) ([]byte, error) {
	block, err := aes.NewCipher(k.cipher)
	if err != nil {
		return nil, err
	}
	out := make([]byte, len(data))
	var counter, pad [aes.BlockSize]byte
	for at := 0; at < len(data); at += aes.BlockSize {
		order.PutUint64(counter[:], uint64(at/aes.BlockSize+1))
		block.Encrypt(pad[:], counter[:])
		subtle.XORBytes(out[at:], data[at:], pad[:])
	}
	return out, nil
}

func (k keys) code(ciphertext []byte) []byte {
	mac := hmac.New(sha1.New, k.authentication)
	mac.Write(ciphertext)
	return mac.Sum(nil)[:codeSize]
}

// Seal returns an AE-2 archive of the settings under AES-256.
func Seal(config []byte, password string) ([]byte, error) {
	if len(config) > MaxConfig {
		return nil, ErrTooLarge
	}
	var deflated, archive bytes.Buffer
	deflater, _ := flate.NewWriter(&deflated, flate.DefaultCompression)
	_, _ = deflater.Write(config)
	deflater.Close()
	salt := make([]byte, 16)
	_, _ = rand.Read(salt)
	k, err := derive(password, salt)
	if err != nil {
		return nil, err
	}
	ciphertext, err := k.crypt(deflated.Bytes())
	if err != nil {
		return nil, err
	}
	body := slices.Concat(salt, k.verifier, ciphertext, k.code(ciphertext))
	// The extra field: its id and length, AE-2, the vendor, AES-256, and the real method.
	extra := append(order.AppendUint16(nil, extraAES), 7, 0, 2, 0, 'A', 'E', 3, byte(zip.Deflate), 0)
	w := zip.NewWriter(&archive)
	file, err := w.CreateRaw(&zip.FileHeader{Name: member, Method: methodAES, Flags: encrypted, ReaderVersion: 51, Extra: extra,
		CompressedSize64: uint64(len(body)), UncompressedSize64: uint64(len(config))})
	if err == nil {
		_, err = file.Write(body)
	}
	err = errors.Join(err, w.Close())
	return archive.Bytes(), err
}

// Open returns the settings in an AE-1, AE-2 or unencrypted archive.
func Open(archive []byte, password string) ([]byte, error) {
	if len(archive) > MaxArchive {
		return nil, ErrTooLarge
	}
	r, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, ErrDamaged
	}
	i := slices.IndexFunc(r.File, func(f *zip.File) bool { return f.Name == member })
	if i < 0 {
		return nil, ErrDamaged
	}
	file := r.File[i]
	raw, err := file.OpenRaw()
	if err != nil {
		return nil, ErrDamaged
	}
	body, err := io.ReadAll(raw)
	method, hasCRC := file.Method, true
	switch info := aesInfo(file.Extra); {
	case err != nil:
		return nil, ErrDamaged
	case method == methodAES && info != nil:
		method, hasCRC = order.Uint16(info[5:]), order.Uint16(info) == 1
		if body, err = decrypt(body, password, 4+4*int(info[4])); err != nil {
			return nil, err
		}
	case file.Flags&encrypted != 0:
		return nil, ErrOldZip
	}
	config, err := expand(body, method)
	// AE-2 has no CRC, and its authentication leaves out the method, so the size is checked too.
	if err == nil && (uint64(len(config)) != file.UncompressedSize64 || hasCRC && crc32.ChecksumIEEE(config) != file.CRC32) {
		return nil, ErrDamaged
	}
	return config, err
}

// aesInfo returns the seven bytes of a valid AES extra field, or nil.
func aesInfo(extra []byte) []byte {
	for len(extra) >= 4 {
		end := min(4+int(order.Uint16(extra[2:])), len(extra))
		if info := extra[4:end]; order.Uint16(extra) == extraAES && len(info) == 7 && 1 <= info[4] && info[4] <= 3 {
			return info
		}
		extra = extra[end:]
	}
	return nil
}

func decrypt(body []byte, password string, saltSize int) ([]byte, error) {
	if len(body) < saltSize+verifierSize+codeSize {
		return nil, ErrDamaged
	}
	k, err := derive(password, body[:saltSize])
	if err != nil {
		return nil, err
	}
	ciphertext := body[saltSize+verifierSize : len(body)-codeSize]
	if !hmac.Equal(k.verifier, body[saltSize:saltSize+verifierSize]) {
		return nil, ErrPassword
	}
	if !hmac.Equal(k.code(ciphertext), body[len(body)-codeSize:]) {
		return nil, ErrDamaged
	}
	return k.crypt(ciphertext)
}

// expand trusts no size that the archive states.
func expand(body []byte, method uint16) ([]byte, error) {
	var content io.Reader = bytes.NewReader(body)
	if method == zip.Deflate {
		content = flate.NewReader(content)
	}
	config, err := io.ReadAll(io.LimitReader(content, MaxConfig+1))
	switch {
	case err != nil || method != zip.Deflate && method != zip.Store:
		return nil, ErrDamaged
	case len(config) > MaxConfig:
		return nil, ErrTooLarge
	}
	return config, nil
}
