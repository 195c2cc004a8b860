// What musl's maths sources ask of a byte-order header.
#define __LITTLE_ENDIAN 1234
#define __BYTE_ORDER __LITTLE_ENDIAN
