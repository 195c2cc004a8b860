// The IPU's scalar and vector types.
#pragma once

typedef __fp16 half;

// Bounds a loop's count to what one `rpt` instruction can run.
typedef unsigned short rptsize_t;

__IPU_VECTOR(half, half2, 2);
__IPU_VECTOR(half, half4, 4);
__IPU_VECTOR(half, half8, 8);
__IPU_VECTOR(float, float2, 2);
__IPU_VECTOR(float, float4, 4);
__IPU_VECTOR(char, char2, 2);
__IPU_VECTOR(char, char4, 4);
__IPU_VECTOR(unsigned char, uchar2, 2);
__IPU_VECTOR(unsigned char, uchar4, 4);
__IPU_VECTOR(short, short2, 2);
__IPU_VECTOR(short, short4, 4);
__IPU_VECTOR(unsigned short, ushort2, 2);
__IPU_VECTOR(unsigned short, ushort4, 4);
__IPU_VECTOR(int, int2, 2);
__IPU_VECTOR(int, int4, 4);
__IPU_VECTOR(unsigned, uint2, 2);
__IPU_VECTOR(unsigned, uint4, 4);
__IPU_VECTOR(long, long2, 2);
__IPU_VECTOR(long, long4, 4);
__IPU_VECTOR(long long, longlong2, 2);
__IPU_VECTOR(long long, longlong4, 4);
