"""Compares OpenCV's OpenCL path with its plain one, operation by operation. Runs under Debian's own Python."""

import sys

import cv2
import numpy as np

# Each operation, with the largest difference that rounding explains and the share of values that may pass it.
OPERATIONS = {
    "gaussian_blur": (lambda colour, grey: cv2.GaussianBlur(colour, (7, 7), 1.5), 2, 0),
    "median_blur": (lambda colour, grey: cv2.medianBlur(grey, 5), 0, 0),
    "bilateral": (lambda colour, grey: cv2.bilateralFilter(grey, 7, 30, 3), 1, 0),
    "sobel": (lambda colour, grey: cv2.Sobel(grey, cv2.CV_32F, 1, 0), 0, 0),
    "canny": (lambda colour, grey: cv2.Canny(grey, 40, 90), 0, 0.002),
    "dilate": (lambda colour, grey: cv2.dilate(grey, np.ones((5, 5), np.uint8)), 0, 0),
    "to_hsv": (lambda colour, grey: cv2.cvtColor(colour, cv2.COLOR_BGR2HSV), 1, 0),
    "resize": (lambda colour, grey: cv2.resize(colour, (401, 233)), 1, 0),
    "pyramid": (lambda colour, grey: cv2.pyrDown(colour), 1, 0),
    "equalise": (lambda colour, grey: cv2.equalizeHist(grey), 1, 0),
    "integral": (lambda colour, grey: cv2.integral(grey), 0, 0),
    "sum": (lambda colour, grey: cv2.sumElems(colour), 0, 0),
    "extremes": (lambda colour, grey: cv2.minMaxLoc(grey)[:2], 0, 0),
    "transpose": (lambda colour, grey: cv2.transpose(colour), 0, 0),
    "dft": (lambda colour, grey: cv2.dft(cv2.Sobel(grey, cv2.CV_32F, 1, 0), flags=cv2.DFT_COMPLEX_OUTPUT), 1, 0),
    "corners": (lambda colour, grey: cv2.cornerMinEigenVal(grey, 3), 1e-5, 0),
    "denoise": (lambda colour, grey: cv2.fastNlMeansDenoising(grey, None, 10, 5, 9), 1, 0),
}


def main():
    assert cv2.ocl.useOpenCL(), "OpenCV has fallen back to its plain code"
    noise = np.random.default_rng(1).integers(0, 256, (30, 40, 3), dtype=np.uint8)
    colour = cv2.resize(noise, (320, 240), interpolation=cv2.INTER_CUBIC)
    grey = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)
    for name, (operation, tolerance, outliers) in OPERATIONS.items():
        result = operation(cv2.UMat(colour), cv2.UMat(grey))
        difference = np.abs(
            np.array(result.get() if isinstance(result, cv2.UMat) else result, float) - operation(colour, grey)
        )
        print(f"{name}: largest difference {difference.max()}")
        assert np.mean(~(difference <= tolerance)) <= outliers, name


if __name__ == "__main__":
    sys.exit(main())
