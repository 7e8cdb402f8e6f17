/* Made by tools/fit.py. Coefficients rise in degree. Errors are relative, in exact arithmetic. */
#pragma once

#define TWO_OVER_PI_WORDS \
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0, \
        0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, \
        0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, \
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab

#if REAL_BITS == 32
/* exp(r) = 1 + r + r^2 P(r), within 2^-28.2 */
#define EXP_COEFFICIENTS 0x1.fffffcp-2f, 0x1.55548ep-3f, 0x1.5558ap-5f, 0x1.123c5ap-7f, 0x1.6a6302p-10f
/* expm1(r) = r + r^2 P(r), within 2^-26.1 */
#define EXPM1_COEFFICIENTS 0x1.fffffep-2f, 0x1.5554aep-3f, 0x1.555716p-5f, 0x1.122966p-7f, 0x1.6b75e6p-10f
/* 2^r = 1 + r P(r), within 2^-27.9 */
#define EXP2_COEFFICIENTS \
    0x1.62e43p-1f, 0x1.ebfbd6p-3f, 0x1.c6af76p-5f, 0x1.3b3208p-7f, 0x1.5f0b86p-10f, 0x1.3eb4ccp-13f
/* 10^r = 1 + r P(r), within 2^-28.1 */
#define EXP10_COEFFICIENTS 0x1.26bb1cp+1f, 0x1.535246p+1f, 0x1.046f98p+1f, 0x1.2bddc2p+0f, 0x1.156dbp-1f, 0x1.a2e71p-3f
/* log(1 + f) = f + f^2 P(f), within 2^-27.8 */
#define LOG_COEFFICIENTS \
    -0x1.fffff8p-2f, 0x1.55555p-2f, -0x1.000432p-2f, 0x1.99a414p-3f, -0x1.5425bep-3f, 0x1.226ea8p-3f, -0x1.0f40a8p-3f, \
        0x1.085c1ep-3f, -0x1.38356ap-4f
/* 2 atanh(s) = s (2 + 2/3 z + z^2 P(z)), z = s^2, within 2^-36.8 */
#define LONG_LOG_COEFFICIENTS 0x1.999ap-2f, 0x1.245282p-2f, 0x1.dfa076p-3f
/* sin(r) = r (1 + z P(z)), z = r^2, within 2^-27.6 */
#define SIN_COEFFICIENTS -0x1.555542p-3f, 0x1.1105fep-7f, -0x1.98d94ep-13f
/* cos(r) = 1 + z P(z), z = r^2, within 2^-32.5 */
#define COS_COEFFICIENTS -0x1.p-1f, 0x1.555548p-5f, -0x1.6c0afp-10f, 0x1.998f3p-16f
/* atan(t) = t (1 + z P(z)), z = t^2, within 2^-25.8 */
#define ATAN_COEFFICIENTS \
    -0x1.5554dcp-2f, 0x1.9978ecp-3f, -0x1.230a98p-3f, 0x1.b4defep-4f, -0x1.3551f4p-4f, 0x1.61f27p-5f, -0x1.0c1de8p-6f, \
        0x1.7eb5b4p-9f
/* erf(x) = x P(x^2), within 2^-24.2 */
#define ERF_COEFFICIENTS \
    0x1.20dd74p+0f, -0x1.81266p-2f, 0x1.ce077ap-4f, -0x1.b5934cp-6f, 0x1.42075cp-8f, -0x1.2688ep-11f
/* erfc(a) = exp(-a^2) t (1 + v P(v)), t = 1 / (1 + a / 2), v = a t, within 2^-25.5 */
#define ERFC_COEFFICIENTS \
    -0x1.41babep-1f, 0x1.f20d1cp-4f, 0x1.b48e32p-6f, -0x1.be37b2p-8f, -0x1.cfebe8p-10f, -0x1.529c6ep-10f, \
        0x1.c5c2ccp-11f, -0x1.56f08cp-15f, -0x1.a34cbap-16f
/* 2^r = 1 + r P(r), within 2^-23.3 */
#define NATIVE_EXP2_COEFFICIENTS 0x1.62e42ap-1f, 0x1.ebf9bcp-3f, 0x1.c6b6a2p-5f, 0x1.3cea66p-7f, 0x1.5bf8c2p-10f
/* log2(1 + f) = f P(f), within 2^-19.8 */
#define NATIVE_LOG2_COEFFICIENTS \
    0x1.71548ep+0f, -0x1.71569p-1f, 0x1.ec2954p-2f, -0x1.6fff84p-2f, 0x1.2ecdbep-2f, -0x1.13c528p-2f, 0x1.5f6522p-3f
/* sin(r) = r (1 + z P(z)), z = r^2, within 2^-27.3 */
#define NATIVE_SIN_COEFFICIENTS -0x1.55554cp-3f, 0x1.110edap-7f, -0x1.9f70f2p-13f, 0x1.5dc94p-19f
#endif

#if REAL_BITS == 64
/* exp(r) = 1 + r + r^2 P(r), within 2^-57.9 */
#define EXP_COEFFICIENTS \
    0x1.000000000000ap-1, 0x1.55555555554f7p-3, 0x1.55555555505dap-5, 0x1.11111111283efp-7, 0x1.6c16c184c4d9p-10, \
        0x1.a01a0128b59b9p-13, 0x1.a01998576f4ddp-16, 0x1.71df2679d2859p-19, 0x1.28af14c4e1c82p-22, \
        0x1.ad819949095b2p-26
/* expm1(r) = r + r^2 P(r), within 2^-61.5 */
#define EXPM1_COEFFICIENTS \
    0x1.p-1, 0x1.5555555555559p-3, 0x1.555555555554dp-5, 0x1.111111110f61bp-7, 0x1.6c16c16c1ab18p-10, \
        0x1.a01a01b02b953p-13, 0x1.a01a018e173ccp-16, 0x1.71ddf7871e02fp-19, 0x1.27e512e0a43bbp-22, \
        0x1.af604e9f3fb3ep-26, 0x1.1f1b5363ce7e7p-29
/* 2^r = 1 + r P(r), within 2^-57.4 */
#define EXP2_COEFFICIENTS \
    0x1.62e42fefa39efp-1, 0x1.ebfbdff82c5a4p-3, 0x1.c6b08d704a127p-5, 0x1.3b2ab6fba01b2p-7, 0x1.5d87fe78a0012p-10, \
        0x1.4309130ebe981p-13, 0x1.ffcbfc5e693fap-17, 0x1.62bfc7d7dee4ep-20, 0x1.b525354c54d7ep-24, \
        0x1.e61af3c2bd8e1p-28, 0x1.e9558cbf9b24ep-32
/* 10^r = 1 + r P(r), within 2^-57.2 */
#define EXP10_COEFFICIENTS \
    0x1.26bb1bbb55516p+1, 0x1.53524c73cea78p+1, 0x1.0470591de2b46p+1, 0x1.2bd7609fd4ce7p+0, 0x1.1429ffd220016p-1, \
        0x1.a7ed70a299a13p-3, 0x1.16e4deeaee968p-4, 0x1.41165d13125p-6, 0x1.4899df18ecffbp-8, 0x1.2f760b7406edcp-10, \
        0x1.f772241c8445bp-13
/* 2 atanh(s) = s (2 + z P(z)), z = s^2, within 2^-59.5 */
#define LOG_COEFFICIENTS \
    0x1.5555555555592p-1, 0x1.999999997ff69p-2, 0x1.24924941dad3bp-2, 0x1.c71c521a838dbp-3, 0x1.74663b8c97d57p-3, \
        0x1.39a20df685a63p-3, 0x1.2f023a2318e3fp-3
/* 2 atanh(s) = s (2 + 2/3 z + z^2 P(z)), z = s^2, within 2^-66.3 */
#define LONG_LOG_COEFFICIENTS \
    0x1.9999999999b2fp-2, 0x1.2492492457f52p-2, 0x1.c71c722d3a689p-3, 0x1.745ce9f253c8cp-3, 0x1.3b1ee95fd17a1p-3, \
        0x1.0f8026fb41daep-3, 0x1.0e407a9df104cp-3
/* sin(r) = r (1 + z P(z)), z = r^2, within 2^-57.3 */
#define SIN_COEFFICIENTS \
    -0x1.5555555555543p-3, 0x1.111111110ef43p-7, -0x1.a01a019ae88a3p-13, 0x1.71de3475630f1p-19, \
        -0x1.ae5d9c046f0c1p-26, 0x1.5d58873b83dap-33
/* cos(r) = 1 + z P(z), z = r^2, within 2^-63.1 */
#define COS_COEFFICIENTS \
    -0x1.p-1, 0x1.5555555555545p-5, -0x1.6c16c16c143bcp-10, 0x1.a01a019b662p-16, -0x1.27e4f721747cfp-22, \
        0x1.1ee951f3b0824p-29, -0x1.8f60bd9c4a21cp-37
/* atan(t) = t (1 + z P(z)), z = t^2, within 2^-55.0 */
#define ATAN_COEFFICIENTS \
    -0x1.555555555544bp-2, 0x1.999999998401cp-3, -0x1.2492491f9f571p-3, 0x1.c71c709d954edp-4, -0x1.745d022950b9p-4, \
        0x1.3b12b29c667e6p-4, -0x1.11089aebe3804p-4, 0x1.e17801da8e54ep-5, -0x1.ad32689bec207p-5, \
        0x1.7ee308677facfp-5, -0x1.4f430e47e215dp-5, 0x1.1712474fd4774p-5, -0x1.a71d2f9a8d2fcp-6, \
        0x1.1622af79b9b15p-6, -0x1.2ce904899edcdp-7, 0x1.f94d5d5b23dc8p-9, -0x1.3112d9a5a3cc4p-10, \
        0x1.d3907c85bc339p-13, -0x1.53c214c1e8502p-16
/* erf(x) = x P(x^2), within 2^-56.0 */
#define ERF_COEFFICIENTS \
    0x1.20dd750429b6dp+0, -0x1.812746b0379b2p-2, 0x1.ce2f21a0408cfp-4, -0x1.b82ce311edfd3p-6, 0x1.565bccf7e097bp-8, \
        -0x1.c02db0144c896p-11, 0x1.f9a2b74d41c63p-14, -0x1.f4ca1fcfb3304p-17, 0x1.b97e3f4e3a5ecp-20, \
        -0x1.5bfe588500a7cp-23, 0x1.d6e311c60f273p-27, -0x1.ab136970f52b5p-31
/* erfc(a) = exp(-a^2) t P(a t - 2), t = 1 / (1 + a / 4), within 2^-54.0 */
#define ERFC_COEFFICIENTS \
    0x1.18932bf08e154p-2, -0x1.f3fe31ecb49c2p-4, 0x1.8be202d26c755p-5, -0x1.14eacb1ad01eep-6, 0x1.52cac2370e6b2p-8, \
        -0x1.645fd8a4c76ffp-10, 0x1.38dbd2c95f85dp-12, -0x1.b00c052675c6fp-15, 0x1.908f46d65f157p-18, \
        -0x1.269b5f26c4de8p-23, -0x1.dd28291c4300fp-24, 0x1.72ce37b605259p-26, -0x1.e81a2aa131c89p-33, \
        -0x1.3c7ea0169d637p-31, 0x1.3b3d013115774p-34, 0x1.808453e6c8bf5p-37, -0x1.c8043de6e1fcep-39, \
        -0x1.759e937ea140ap-43, 0x1.0c69e690a5af3p-43, 0x1.516a34e12c08fp-48, -0x1.e2970fdede8c5p-49, \
        -0x1.89b145408d7f1p-52
/* 1 / gamma(1 + f) = 1 + f P(f), within 2^-62.2 */
#define GAMMA_COEFFICIENTS \
    0x1.2788cfc6fb619p-1, -0x1.4fcf4026afa2ep-1, -0x1.5815e8fa270cep-5, 0x1.5512320b4400ap-3, -0x1.59af103c3238dp-5, \
        -0x1.3b4af2848df9cp-7, 0x1.d919c5268c3e7p-8, -0x1.317112c903f39p-10, -0x1.c364fc17f2a69p-13, \
        0x1.0c8a77551bdddp-13, -0x1.51cf17dbc0de7p-16, -0x1.4fa97d1d12fd5p-20, 0x1.304ad43145db6p-20, \
        -0x1.b9edde407254cp-23, 0x1.4e205275e7db5p-28, 0x1.66a3735e573d3p-28
/* gamma(x) = x^(x - 1/2) exp(-x) P(1 / x), within 2^-58.1 */
#define STIRLING_COEFFICIENTS \
    0x1.40d931ff62706p+1, 0x1.abcc42a9d7f43p-3, 0x1.1d32d721b2f2ep-7, -0x1.b879332c0ab26p-8, -0x1.2d8da02c1cdf9p-11, \
        0x1.017a20f0e8091p-9, 0x1.8d9eec6fb0761p-13, -0x1.ac1e017806558p-10, 0x1.75bf842b1d0fbp-11
#endif
