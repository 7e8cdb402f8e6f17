typedef struct {
    float3 origin, direction;
} Ray;

typedef struct {
    float distance;
    int sphere;
} Hit;

bool nearest(const Ray *ray, constant float4 *spheres, int count, Hit *hit)
{
    *hit = (Hit){INFINITY, -1};
    for (int i = 0; i < count; i++) {
        float3 offset = spheres[i].xyz - ray->origin;
        float middle = dot(offset, ray->direction);
        float square = middle * middle - dot(offset, offset) + spheres[i].w * spheres[i].w;
        if (square < 0)
            continue;
        float distance = middle - sqrt(square);
        if (distance > 0.01f && distance < hit->distance)
            *hit = (Hit){distance, i};
    }
    return hit->sphere >= 0;
}

/* Shiny spheres with shadows, in up to three bounces. */
kernel void run(global float *out, constant float4 *spheres, int count, int size)
{
    int x = get_global_id(0), y = get_global_id(1);
    Ray ray = {(float3)(0), normalize((float3)((x + 0.5f) / size - 0.5f, (y + 0.5f) / size - 0.5f, 1))};
    float3 light = (float3)(0.48f, 0.6f, -0.64f);
    float brightness = 0, share = 1;
    Hit hit, blocker;
    for (int bounce = 0; bounce < 3 && nearest(&ray, spheres, count, &hit); bounce++) {
        float3 point = ray.origin + hit.distance * ray.direction;
        float3 normal = normalize(point - spheres[hit.sphere].xyz);
        Ray shadow = {point, light};
        if (dot(normal, light) > 0 && !nearest(&shadow, spheres, count, &blocker))
            brightness += share * dot(normal, light);
        ray = (Ray){point, ray.direction - 2 * dot(ray.direction, normal) * normal};
        share *= 0.5f;
    }
    out[y * size + x] = brightness;
}
