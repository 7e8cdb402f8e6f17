/* Flow past a cylinder, by the lattice Boltzmann method (D2Q9). The host defines WIDTH, HEIGHT, DIAMETER, SPEED and
 * VISCOSITY. Each cell holds nine amounts of fluid, one per direction of travel, stored as nine planes. */

#define CELLS (WIDTH * HEIGHT)
#define CENTRE ((float2)(4 * DIAMETER, HEIGHT / 2))

constant int along[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
constant int across[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
constant int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
constant float weight[9] = {4 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 9.f, 1 / 36.f, 1 / 36.f, 1 / 36.f, 1 / 36.f};

bool is_solid(int x, int y)
{
    float2 offset = (float2)(x, y) - CENTRE;
    return dot(offset, offset) < DIAMETER * DIAMETER / 4.0f;
}

float equilibrium(int direction, float density, float2 velocity)
{
    float part = 3 * (along[direction] * velocity.x + across[direction] * velocity.y);
    return weight[direction] * density * (1 + part + 0.5f * part * part - 1.5f * dot(velocity, velocity));
}

float2 velocity_at(global const float *fluid, int x, int y)
{
    float density = 0;
    float2 momentum = 0;
    for (int direction = 0; direction < 9; direction++) {
        float amount = fluid[direction * CELLS + y * WIDTH + x];
        density += amount;
        momentum += amount * (float2)(along[direction], across[direction]);
    }
    return momentum / density;
}

/* An even flow, with a sideways gust behind the cylinder that sets the shedding off. */
kernel void start(global float *fluid)
{
    int x = get_global_id(0), y = get_global_id(1);
    float2 offset = ((float2)(x - DIAMETER, y) - CENTRE) / DIAMETER;
    float2 velocity = is_solid(x, y) ? 0 : (float2)(SPEED, SPEED * exp(-dot(offset, offset)));
    for (int direction = 0; direction < 9; direction++)
        fluid[direction * CELLS + y * WIDTH + x] = equilibrium(direction, 1, velocity);
}

/* One time step: the fluid moves to the next cell, then bounces back or relaxes. A probe records the wake's swing. */
kernel void advance(global float *next, global const float *fluid, global float *probe, int time)
{
    int x = get_global_id(0), y = get_global_id(1), cell = y * WIDTH + x;
    if (x == 0 || x == WIDTH - 1 || y == 0 || y == HEIGHT - 1) {
        for (int direction = 0; direction < 9; direction++)
            next[direction * CELLS + cell] = equilibrium(direction, 1, (float2)(SPEED, 0));
        return;
    }

    float amounts[9], density = 0;
    float2 velocity = 0;
    for (int direction = 0; direction < 9; direction++) {
        amounts[direction] = fluid[direction * CELLS + cell - across[direction] * WIDTH - along[direction]];
        density += amounts[direction];
        velocity += amounts[direction] * (float2)(along[direction], across[direction]);
    }
    velocity /= density;

    bool solid = is_solid(x, y);
    for (int direction = 0; direction < 9; direction++) {
        float relaxed = mix(amounts[direction], equilibrium(direction, density, velocity), 1 / (3 * VISCOSITY + 0.5f));
        next[direction * CELLS + cell] = solid ? amounts[opposite[direction]] : relaxed;
    }
    if (x == 7 * DIAMETER && y == HEIGHT / 2)
        probe[time] = velocity.y;
}

/* Red and blue for the two senses of rotation. */
kernel void paint(global uchar4 *picture, global const float *fluid)
{
    int x = clamp((int)get_global_id(0), 1, WIDTH - 2), y = clamp((int)get_global_id(1), 1, HEIGHT - 2);
    float curl = velocity_at(fluid, x + 1, y).y - velocity_at(fluid, x - 1, y).y - velocity_at(fluid, x, y + 1).x +
                 velocity_at(fluid, x, y - 1).x;
    float3 ink = curl > 0 ? (float3)(200, 30, 30) : (float3)(20, 70, 190);
    float3 colour = is_solid(x, y) ? 50 : mix(250, ink, tanh(0.25f * fabs(curl) * DIAMETER / SPEED));
    picture[get_global_id(1) * WIDTH + get_global_id(0)] = (uchar4)(convert_uchar3_sat_rte(colour), 255);
}
