using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;
using Kubeless.Functions;

namespace Rouse;

/// <summary>The user's method. Finding it runs none of the user's code.</summary>
internal sealed class Handler
{
    private readonly Context context = new(
        Setting("MOD_NAME"), Setting("FUNC_HANDLER"), Setting("FUNC_PORT"),
        Setting("FUNC_TIMEOUT"), Setting("FUNC_RUNTIME"), Setting("FUNC_MEMORY_LIMIT"));

    private readonly Type type;
    private readonly MethodInfo method;
    private readonly MethodInfo? asTask;
    private readonly PropertyInfo? taskResult;

    public Handler(string assembly)
    {
        string name = Path.GetFileName(context.ModuleName), file = context.ModuleName + ".cs";
        Type[] types = [.. Assembly.Load(new AssemblyName { Name = assembly }).GetTypes().Where(t => t.Name == name)];
        type = types.Length == 1 ? types[0] : throw new MissingMemberException(
            $"{file}: the handler {name}.{context.FunctionName} needs one class named {name}, and there are {types.Length}.");
        method = type.GetMethod(context.FunctionName, [typeof(Event), typeof(Context)]) ?? throw new MissingMemberException(
            $"{file}: the class {name} has no public method {context.FunctionName}(Event, Context).");
        if (!method.IsStatic && (type.IsAbstract || type.GetConstructor([]) is null))
        {
            throw new MissingMemberException($"{file}: the class {name} needs a public constructor that takes nothing.");
        }
        Type returned = method.ReturnType;
        if (returned == typeof(void) && method.IsDefined(typeof(AsyncStateMachineAttribute)))
        {
            throw new MissingMemberException($"{file}: {context.FunctionName} is async void, which cannot be awaited: return a Task.");
        }
        asTask = returned.Namespace == typeof(ValueTask).Namespace ? returned.GetMethod(nameof(ValueTask.AsTask)) : null;
        taskResult = (asTask?.ReturnType ?? returned).GetProperty(nameof(Task<object>.Result));
    }

    public static string Setting(string name) => Environment.GetEnvironmentVariable(name) ?? "";

    /// <summary>Runs the class's static initializers.</summary>
    public void Load() => RuntimeHelpers.RunClassConstructor(type.TypeHandle);

    /// <summary>Makes an object for the call, and awaits a Task or ValueTask.</summary>
    public async Task<object?> Call(Event call)
    {
        object? target = method.IsStatic ? null : Activator.CreateInstance(type);
        object? result = method.Invoke(target, BindingFlags.DoNotWrapExceptions, null, [call, context], null);
        if ((asTask?.Invoke(result, null) ?? result) is not Task task)
        {
            return result;
        }
        await task;
        return taskResult?.GetValue(task);
    }
}
