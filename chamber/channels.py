"""Names the channels that the product knows, and bounds the values that a working sensor can give."""

RH = "chamber_rh"
TEMP = "chamber_temp"
TEMP_TANK = "temp_tank"
DEW_TANK = "dew_tank"
DEW_POINT = "dew_point"
AMBIENT_TEMP = "ambient_temp"
AMBIENT_RH = "ambient_rh"
RH_SETPOINT = "rh_setpoint"
TEMP_SETPOINT = "temp_setpoint"
DEW_TANK_SETPOINT = "dew_tank_setpoint"
TEMP_TANK_SETPOINT = "temp_tank_setpoint"
DOOR = "door"
RH_REFERENCE = "chamber_rh_reference"
TEMP_REFERENCE = "chamber_temp_reference"
RH_OUTPUT = "rh_output"
TEMP_OUTPUT = "temp_output"

REFERENCE_OF = {RH: RH_REFERENCE, TEMP: TEMP_REFERENCE}
SETPOINT_OF = {
    RH: RH_SETPOINT,
    TEMP: TEMP_SETPOINT,
    DEW_TANK: DEW_TANK_SETPOINT,
    TEMP_TANK: TEMP_TANK_SETPOINT,
}
HUMIDITIES = (RH, RH_REFERENCE, AMBIENT_RH, RH_SETPOINT)
TEMPERATURES = (
    TEMP,
    TEMP_REFERENCE,
    TEMP_TANK,
    DEW_TANK,
    DEW_POINT,
    AMBIENT_TEMP,
    TEMP_SETPOINT,
    DEW_TANK_SETPOINT,
    TEMP_TANK_SETPOINT,
)
SETPOINTS = tuple(SETPOINT_OF.values())
SENSORS = tuple(name for name in (*HUMIDITIES, *TEMPERATURES) if name not in SETPOINTS)
OUTPUTS = (RH_OUTPUT, TEMP_OUTPUT)  # of the chamber's own loops, in percent; negative for drying or cooling
KNOWN = (*SENSORS, *SETPOINTS, *OUTPUTS, DOOR)


def unit(channel: str) -> str:
    if channel in HUMIDITIES:
        return "%RH"
    if channel in OUTPUTS:
        return "%"
    return "°C" if channel in TEMPERATURES else ""


def plausible_range(channel: str) -> tuple[float, float]:
    """Return the closed bounds outside which a reading is a fault. They are far wider than any tolerance."""
    if channel in (RH, RH_REFERENCE, AMBIENT_RH):
        # A dead sensor reads exactly zero; a wet one reads a little over 100.
        return 0.01, 105.0
    if channel == RH_SETPOINT:
        return 0.0, 100.0
    if channel in TEMPERATURES:
        return -90.0, 200.0
    return -1e12, 1e12
