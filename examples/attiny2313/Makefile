BUILD ?= build
PYTHON ?= python
CFLAGS = -mmcu=attiny2313 -DF_CPU=4000000UL -std=c99 -Os -Wall -Wextra -ffunction-sections -fdata-sections

$(BUILD)/firmware.hex: $(BUILD)/firmware.elf
	avr-objcopy -O ihex $< $@

$(BUILD)/firmware.elf: main.c $(BUILD)/shape.c
	avr-gcc $(CFLAGS) -I$(BUILD) $^ -Wl,--gc-sections -o $@
	avr-size $@

$(BUILD)/shape.c: $(BUILD)/shape.mote
	echomote export $< -o $(BUILD) --name shape

# The limit on flash leaves the rest of the chip to main.c.
$(BUILD)/shape.mote: $(BUILD)/table.csv
	echomote train $< -o $@ --model perceptron --label-column label --target attiny2313 --model-bytes 70 --max-flash 1200

$(BUILD)/table.csv: make_table.py
	mkdir -p $(BUILD)
	$(PYTHON) $< > $@

.DELETE_ON_ERROR:
