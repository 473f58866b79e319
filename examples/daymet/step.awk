#!/usr/bin/awk -f
# One step for one tile. Usage: step.awk TILE STEP [PARENT...]
#
# It reads the facts in PARENT.txt, a name and a number on each line, adds what it works out, and writes STEP.txt.
# The weather is made up, and the method is a toy of Daymet's: stations' readings are spread over a grid by
# distance, and corrected for height.

function put(name, value) { fact[name] = value; names[++count] = name }

# The same in every awk, unlike rand().
function chance() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }

function height(x, y) { return 800 + 500 * sin(tile + x / 2) * cos(y / 3) }

function squared_distance(cell, x, y) { return (cell % SIDE - x) ^ 2 + (int(cell / SIDE) - y) ^ 2 }

function mean(prefix, size,    i, sum) {
    for (i = 0; i < size; i++) sum += fact[prefix "." i]
    return sum / size
}

function stations(    s, day, low, rain) {
    seed = 1000003 * tile % 2147483647
    for (s = 0; s < STATIONS; s++) {
        put("x." s, SIDE * chance())
        put("y." s, SIDE * chance())
        for (day = 0; day < DAYS; day++) {
            low = 12 - 0.0065 * height(fact["x." s], fact["y." s]) + 4 * chance()
            rain = 20 * chance() - 12
            put("reading.tmin." s "." day, low)
            put("reading.tmax." s "." day, low + 6 + 6 * chance())
            put("reading.prcp." s "." day, rain > 0 ? rain : 0)
        }
    }
}

function terrain(    c, s) {
    for (c = 0; c < CELLS; c++) put("cell_height." c, height(c % SIDE, int(c / SIDE)))
    for (s = 0; s < STATIONS; s++) put("station_height." s, height(fact["x." s], fact["y." s]))
}

function weights(    c, s, near, sum) {
    for (c = 0; c < CELLS; c++) {
        sum = 0
        for (s = 0; s < STATIONS; s++) sum += near[s] = exp(-squared_distance(c, fact["x." s], fact["y." s]) / 8)
        for (s = 0; s < STATIONS; s++) put("weight." c "." s, near[s] / sum)
    }
}

function select(v,    s, day) {
    for (s = 0; s < STATIONS; s++)
        for (day = 0; day < DAYS; day++) put(v ".day." s "." day, fact["reading." v "." s "." day])
}

# Each station's mean, without its highest and lowest reading.
function screen(v,    s, day, value, low, high) {
    for (s = 0; s < STATIONS; s++) {
        for (day = 0; day < DAYS; day++) {
            value = fact[v ".day." s "." day]
            if (day == 0 || value < low) low = value
            if (day == 0 || value > high) high = value
        }
        put(v ".mean." s, (DAYS * mean(v ".day." s, DAYS) - low - high) / (DAYS - 2))
    }
}

# The change for each metre of height, by least squares.
function lapse(v,    s, rise, products, squares) {
    for (s = 0; s < STATIONS; s++) {
        rise = fact["station_height." s] - mean("station_height", STATIONS)
        products += rise * fact[v ".mean." s]
        squares += rise * rise
    }
    put(v ".lapse", products / squares)
}

function interpolate(v,    c, s, rise, sum) {
    for (c = 0; c < CELLS; c++) {
        sum = 0
        for (s = 0; s < STATIONS; s++) {
            rise = fact["cell_height." c] - fact["station_height." s]
            sum += fact["weight." c "." s] * (fact[v ".mean." s] + fact[v ".lapse"] * rise)
        }
        put(v ".raw." c, sum)
    }
}

function smooth(v,    c, other, sum, neighbours) {
    for (c = 0; c < CELLS; c++) {
        sum = neighbours = 0
        for (other = 0; other < CELLS; other++) {
            if (squared_distance(c, other % SIDE, int(other / SIDE)) > 1) continue
            sum += fact[v ".raw." other]
            neighbours++
        }
        put(v "." c, sum / neighbours)
    }
}

function combine(    c) { for (c = 0; c < CELLS; c++) put("tmean." c, (fact["tmax." c] + fact["tmin." c]) / 2) }

# Vapour pressure in pascals, with the night's low as the dew point.
function derive(    c) {
    for (c = 0; c < CELLS; c++) put("vp." c, 610.8 * exp(17.27 * fact["tmin." c] / (fact["tmin." c] + 237.3)))
}

function summary(    wanted, i) {
    count = 0
    split("tmax tmin tmean prcp vp", wanted)
    for (i = 1; i in wanted; i++) put(wanted[i], mean(wanted[i], CELLS))
}

function read_facts(file,    status) {
    while ((status = getline < file) > 0) if (!($1 in fact)) put($1, $2 + 0)
    if (status < 0) give_up("cannot read " file)
}

function give_up(message) { print "step.awk: " message > "/dev/stderr"; exit 1 }

BEGIN {
    SIDE = 4; CELLS = SIDE * SIDE; STATIONS = 5; DAYS = 5
    tile = ARGV[1] + 0
    for (i = 3; i < ARGC; i++) read_facts(ARGV[i] ".txt")
    split(ARGV[2], step, "_")
    if (step[1] == "stations") stations()
    else if (step[1] == "terrain") terrain()
    else if (step[1] == "weights") weights()
    else if (step[1] == "select") select(step[2])
    else if (step[1] == "screen") screen(step[2])
    else if (step[1] == "lapse") lapse(step[2])
    else if (step[1] == "interpolate") interpolate(step[2])
    else if (step[1] == "smooth") smooth(step[2])
    else if (step[1] == "combine") combine()
    else if (step[1] == "derive") derive()
    else if (step[1] == "summary") summary()
    else give_up("there is no step " ARGV[2])
    for (i = 1; i <= count; i++) printf "%s %.9g\n", names[i], fact[names[i]] > (ARGV[2] ".txt")
}
