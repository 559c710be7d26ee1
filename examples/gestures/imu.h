// Reads an MPU-6050 over I2C. For another sensor, rewrite these two functions.
#pragma once
#include <Wire.h>

const uint8_t IMU_ADDRESS = 0x68;

static bool imuWrite(uint8_t place, uint8_t value) {
  Wire.beginTransmission(IMU_ADDRESS);
  Wire.write(place);
  Wire.write(value);
  return Wire.endTransmission() == 0;
}

// Wakes it, with a 21 Hz low-pass filter and ranges of 2000 degrees a second and 8 g.
static bool imuBegin() {
  Wire.begin();
  return imuWrite(0x6B, 0x01) && imuWrite(0x1A, 0x04) && imuWrite(0x1B, 0x18) && imuWrite(0x1C, 0x10);
}

// Raw counts: ax, ay, az, gx, gy, gz.
static bool imuRead(int16_t sample[6]) {
  Wire.beginTransmission(IMU_ADDRESS);
  Wire.write(0x3B);
  if (Wire.endTransmission(false) != 0 || Wire.requestFrom(IMU_ADDRESS, (uint8_t)14) != 14) return false;
  for (uint8_t word = 0; word < 7; ++word) {
    const uint16_t high = Wire.read();
    const int16_t value = (int16_t)(high << 8 | Wire.read());
    if (word != 3) *sample++ = value;  // the fourth is the temperature
  }
  return true;
}
